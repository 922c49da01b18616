//go:build linux

package bench

import (
	"context"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"

	"jobledger/internal/api"
	lt "jobledger/internal/testing/ledgertest"
	"jobledger/ledger"
)

var pastRuns = flag.Int("past-runs", 100, "how many highstates each of BenchmarkPast's 10,000 minions runs")

// shortRun has 12 states, so that a million are stored in minutes. The past reads rows and no
// results, so its cost goes by the number of runs and how they differ, and hardly by their size.
var shortRun = kind{"2 KB", stateRun.fun, stateRun.args, func(f *fleet, minion int) (_ ledger.Value, retcode int) {
	const count = 12
	var run []any
	failing, role := f.IntN(30*count), roles[minion%len(roles)]
	for i := range count {
		id, changes, comment := fmt.Sprint(role, "-", words[i]), object(), "File is in the correct state"
		switch {
		case i == failing:
			comment, retcode = "No space left on device", 2
		case f.IntN(20) == 0:
			changes, comment = object("diff", fmt.Sprintf("-etag %x\n+etag %x\n", f.Uint32(), f.Uint32())), "File updated"
		case i%6 == 0: // its failure stands until it runs again
			comment = "State was not run because none of the onchanges reqs changed"
		}
		run = append(run, fmt.Sprintf("file_|-%s_|-/etc/%[1]s_|-managed", id), object(
			"changes", changes, "comment", comment, "result", i != failing, "__sls__", role, "__run_num__", i, "duration", f.IntN(100)))
	}
	return object(run...), retcode
}}

type pastQuestion struct {
	name string
	ask  func(ctx context.Context, s *server, at url.Values) int
}

func filtered(at url.Values, key, value string) url.Values {
	return url.Values{"at": at["at"], key: {value}}
}

var pastQuestions = []pastQuestion{
	{"job list", func(ctx context.Context, s *server, at url.Values) int { return count(s.Jobs(ctx, at, 50)) }},
	{"job list --status running", func(ctx context.Context, s *server, at url.Values) int {
		return count(s.Jobs(ctx, filtered(at, "status", "running"), 50))
	}},
	{"one minion's history", func(ctx context.Context, s *server, at url.Values) int {
		return count(s.History(ctx, minionID(7), at, 50))
	}},
	{"minion show", func(ctx context.Context, s *server, at url.Values) int {
		return len(lt.Must(s.Minion(ctx, minionID(7), at)).Runs)
	}},
	{"changes", func(ctx context.Context, s *server, at url.Values) int { return count(s.StateChanges(ctx, at, 50)) }},
	{"minion list", func(ctx context.Context, s *server, at url.Values) int { return count(s.Minions(ctx, at, 50)) }},
	{"minion list --failing", func(ctx context.Context, s *server, at url.Values) int {
		return count(s.Minions(ctx, filtered(at, "verdict", "failed"), 50))
	}},
	{"minion list --by-cause", func(ctx context.Context, s *server, at url.Values) int { return count(s.Causes(ctx, at, 50)) }},
	{"state list", func(ctx context.Context, s *server, at url.Values) int { return count(s.States(ctx, at, 50)) }},
	{"topology show", func(ctx context.Context, s *server, at url.Values) int {
		return len(lt.Must(s.Overview(ctx, at)).Services)
	}},
}

// pastPages signs in, and returns a question for each page that shows a past moment of the whole fleet.
func pastPages(b *testing.B, s *server, address string) (all []pastQuestion) {
	browser, site := &http.Client{Jar: lt.Must(cookiejar.New(nil))}, "http://"+address+"/ui/"
	size := func(method, path string, form url.Values) int {
		req := lt.Must(http.NewRequestWithContext(b.Context(), method, site+path, strings.NewReader(form.Encode())))
		req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		page, err := browser.Do(req)
		lt.Check(err)
		defer page.Body.Close()
		if page.StatusCode != http.StatusOK {
			b.Fatalf("%s: %s", page.Request.URL, page.Status)
		}
		return len(lt.Must(io.ReadAll(page.Body)))
	}
	size(http.MethodPost, "sign-in", url.Values{"token": {string(lt.Must(os.ReadFile(s.dir + "/admin.token")))}})
	for _, page := range []string{"overview?", "jobs?", "minions?", "causes?", "minion?id=" + minionID(7) + "&", "states?", "changes?", "topology?"} {
		name, _, _ := strings.Cut(page, "?")
		all = append(all, pastQuestion{"the page " + name, func(_ context.Context, _ *server, at url.Values) int {
			return size(http.MethodGet, page+at.Encode(), nil)
		}})
	}
	return all
}

// BenchmarkPast asks about moments that are each new to the server, and each in the middle of a job
// on the whole fleet. It then asks about the same moment again, and about the present.
func BenchmarkPast(b *testing.B) {
	describeMachine(b)
	address := lt.FreePort().String()
	ctx, f, h := b.Context(), newFleet(), &history{server: serve(b, lt.Binary(), "--listen", address)}
	h.declare(b, "shop")
	for range *pastRuns {
		for batch := range slices.Chunk(f.job(shortRun, 0, fleetSize).records(), api.MaxBatch) {
			h.ingest(b, batch)
		}
		h.awaitReady(b)
	}
	fmt.Printf("\n%d highstates on %d minions, with %.0f bytes of views for each return\n", *pastRuns, fleetSize, diskUse(h.dir+"/views")/float64(*pastRuns*fleetSize))
	fmt.Printf("  %-28s %-22s %-22s %s\n", "in ms", "a new moment", "the same again", "the present")
	slowest := 0.0
	for _, q := range slices.Concat(pastQuestions, pastPages(b, h.server, address)) {
		var first, again []float64
		for round := range *rounds {
			job := 1 + (*pastRuns-2)*(round+1) / *rounds
			at := url.Values{"at": {fmt.Sprint(job*(fleetSize+1) + 10 + f.IntN(fleetSize-20))}}
			var found int
			first = append(first, millis(timed(func() { found = q.ask(ctx, h.server, at) })))
			again = append(again, millis(timed(func() { q.ask(ctx, h.server, at) })))
			if found == 0 {
				b.Fatalf("%s finds nothing at %s", q.name, at)
			}
		}
		present := millis(timed(func() { q.ask(ctx, h.server, nil) }))
		fmt.Printf("  %-28s %-22s %-22s %s\n", q.name, sampleOf(first), sampleOf(again), figure(present))
		slowest = max(slowest, slices.Max(first))
	}
	fmt.Printf("  peak RSS %.0f MiB\n", h.PeakMiB())
	verdict("a second against the slowest answer", 1000/slowest, 1)
}
