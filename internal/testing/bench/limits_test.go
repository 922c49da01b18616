//go:build linux

package bench

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"flag"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"jobledger/internal/api"
	"jobledger/internal/encoding/msgpack"
	lt "jobledger/internal/testing/ledgertest"
	"jobledger/ledger"
	"jobledger/subjects"
)

// linear is the verdict on what some work costs at one size, and at ten times that. It allows
// for half as much again, and takes small figures, which are mostly noise, as their floor.
func linear(what, unit string, floor float64, costs [2]float64) {
	fmt.Printf("  %-32s %s and %s %s\n", what, figure(costs[0]), figure(costs[1]), unit)
	verdict("15 times the smaller against the larger", 15*max(costs[0], floor)/max(costs[1], floor), 1)
}

// A growth collects the costs of the same steps at two sizes.
type growth struct {
	steps  []string
	millis map[string][2]float64
	mib    [2]float64
}

func (g *growth) time(size int, step string, work func()) {
	if size == 0 {
		g.steps = append(g.steps, step)
	}
	costs := g.millis[step]
	costs[size] = millis(timed(work))
	g.millis[step] = costs
}

// grow runs the same work on two new servers, with the usual size and with ten times that.
func grow(b *testing.B, title string, usual int, work func(s *server, n int, step func(string, func()))) {
	g := growth{millis: map[string][2]float64{}}
	for size, n := range []int{usual, 10 * usual} {
		s := serve(b, lt.Binary(), "--memory", "1GiB")
		before := s.PeakMiB()
		work(s, n, func(step string, work func()) { g.time(size, step, work) })
		g.mib[size] = s.PeakMiB() - before
	}
	fmt.Printf("\n%s: %d and %d\n", title, usual, 10*usual)
	for _, step := range g.steps {
		linear(step, "ms", 10, g.millis[step])
	}
	linear("more memory in the server", "MiB", 10, g.mib)
}

// failingRun is a run of so many states. A third of them change something, and the others fail if they are told to.
func failingRun(states int, fail bool) kind {
	return kind{fun: stateRun.fun, args: stateRun.args, answer: func(*fleet, int) (ledger.Value, int) {
		var run []any
		for i := range states {
			name, changes, failed := fmt.Sprintf("/etc/app/%d.conf", i), object(), fail && i%3 != 0
			if i%3 == 0 {
				changes = object("diff", "New file")
			}
			run = append(run, fmt.Sprintf("file_|-conf%d_|-%s_|-managed", i, name), object(
				"changes", changes, "comment", "Source file salt://app"+name+" not found", "name", name, "result", !failed,
				"__sls__", "app", "__run_num__", i, "duration", 1.5, "__id__", fmt.Sprint("conf", i)))
		}
		return object(run...), map[bool]int{true: 2}[fail]
	}}
}

// BenchmarkLongRun asks about runs of 500 states, and of 5,000.
func BenchmarkLongRun(b *testing.B) {
	grow(b, "States in each of four runs on three minions", 500, func(s *server, n int, step func(string, func())) {
		f := newFleet()
		var jids []string
		var records []api.Record
		for run := range 4 {
			j := f.job(failingRun(n, run > 0), 0, 3)
			jids, records = append(jids, j.JID), append(records, j.records()...)
		}
		step("storing and folding", func() { s.store(b, records) })
		ids := strings.NewReplacer("MINION", minionID(0), "FIRST", jids[0], "LAST", jids[3])
		for _, line := range []string{"minion list --by-cause", "minion show MINION", "job show LAST", "job show LAST --full", "state list", "changes", "job diff FIRST LAST"} {
			step(line, func() { s.command(b, strings.Fields(ids.Replace(line))...) })
		}
	})
}

// BenchmarkWideJob asks about a job of 10,000 minions, and one of 100,000.
func BenchmarkWideJob(b *testing.B) {
	grow(b, "Minions in a job", 10_000, func(s *server, n int, step func(string, func())) {
		j := newFleet().job(small, 0, n)
		step("storing and folding", func() { s.store(b, j.records()) })
		for _, line := range []string{"job show last", "job show last --json", "job show last --csv", "job show last --at END", "job wait last", "job targets last"} {
			step(line, func() { s.command(b, strings.Fields(strings.Replace(line, "END", fmt.Sprint(n), 1))...) })
		}
		step("its outcomes", func() { lt.Must(s.Outcomes(b.Context(), j.JID, nil)) })
	})
}

var spooled = flag.Int("spooled", 50_000, "how many records BenchmarkSpool's larger spool has; each takes a block on disk")

// BenchmarkSpool fills a master's spool, looks into it, and drains it.
func BenchmarkSpool(b *testing.B) {
	var mib []float64
	grow(b, "Records in a spool", *spooled/10, func(s *server, n int, step func(string, func())) {
		w, root := hire(b), b.TempDir()
		w.do("open", map[string]any{"master_job_cache": "ledger", "root_dir": root, "cachedir": root, "ledger.url": s.url, "ledger.spool_max_bytes": 8192 * n})
		hand(b, []worker{w}, newFleet().job(small, 0, 1))
		before := w.do("peak_mib")
		step("filling", func() { w.do("fill_spool", n) })
		step("finding one job", func() { w.do("find_spooled") })
		step("draining", func() { w.do("drain") })
		cache{name: "the ledger", server: s}.settle(b, n)
		mib = append(mib, w.do("peak_mib")-before)
	})
	linear("more memory in the master", "MiB", 10, [2]float64(mib))
}

// BenchmarkLargestReturn sends a return of 255 MiB twice to a server with 1 GiB, and reads it.
func BenchmarkLargestReturn(b *testing.B) {
	const size = 255 << 20
	noise := make([]byte, size)
	lt.Must(rand.Read(noise))
	// These compress by about a third, so that both forms are large.
	lines := make([]byte, 0, size)
	for rest := noise; len(lines)+100 < size; rest = rest[40:] {
		lines = append(base64.StdEncoding.AppendEncode(append(lines, "a line of a log: "...), rest[:40]), '\n')
	}
	for _, c := range []struct {
		name  string
		value ledger.Value
	}{{"noise", msgpack.FromBytes(noise)}, {"lines of text", msgpack.FromText(string(lines))}} {
		s := serve(b, lt.Binary(), "--memory", "1GiB")
		record := api.Record{Kind: subjects.Return, JID: "J", Minion: "m", Data: object("fun", "cmd.run", "tgt", "m", "return", c.value)}
		fmt.Printf("\nA return of %d MiB of %s\n", len(c.value)>>20, c.name)
		for _, turn := range []string{"sent", "sent again"} {
			took := timed(func() { lt.Must(s.Append(b.Context(), record)) })
			fmt.Printf("  %-16s %.1f s; the server's peak is %.0f MiB\n", turn, took.Seconds(), s.PeakMiB())
		}
		s.awaitReady(b)
		var most float64
		for _, line := range []string{"job show J", "job show J --json", "job show J --csv"} {
			cost := s.command(b, strings.Fields(line)...)
			most = max(most, cost.peakMiB)
			fmt.Printf("  %-16s %.1f s and %.0f MiB; the server's peak is %.0f MiB\n", line, cost.took.Seconds(), cost.peakMiB, s.PeakMiB())
		}
		verdict("1 GiB against the server", 1024/s.PeakMiB(), 1)
		verdict("1 GiB against the command", 1024/most, 1)
	}
}

// BenchmarkRefusals goes beyond each limit of size, nesting and count.
func BenchmarkRefusals(b *testing.B) {
	ctx, s := b.Context(), serve(b, lt.Binary(), "--memory", "1GiB")
	send := func(jid string, data ledger.Value) func() error {
		return func() error {
			_, err := s.Append(ctx, api.Record{Kind: subjects.Return, JID: jid, Minion: "m", Data: data})
			return err
		}
	}
	many := slices.Repeat([]api.Record{{Kind: subjects.Return, JID: "J", Minion: "m", Data: object()}}, 100*api.MaxBatch)
	fmt.Println("\nRefusals")
	for _, c := range []struct {
		what string
		try  func() error
	}{
		{"300 MiB", send("J", object("return", ledger.Value(msgpack.FromBytes(make([]byte, 300<<20)))))},
		{"a million levels", send("J", object("return", ledger.Value(append(bytes.Repeat([]byte{0x91}, 1e6), msgpack.Nil))))},
		{"a JID of 10 MB", send(strings.Repeat("j", 1e7), object())},
		{"a batch of 100,000", func() error { _, err := s.AppendBatch(ctx, many); return err }},
		{"a million JIDs", func() error { _, err := s.JIDs(ctx, 1e6); return err }},
		{"a million results", func() error { _, err := s.Job(ctx, "J", url.Values{"max_results": {"1000000"}}); return err }},
	} {
		var err error
		before, took := s.CPU(), timed(func() { err = c.try() })
		if err == nil || !slices.Contains([]api.Kind{api.Limit, api.Invalid}, api.ErrorOf(err).Kind) {
			b.Errorf("%s: got %v", c.what, err)
		}
		fmt.Printf("  %-20s %s ms, and %s ms of the server's processor\n", c.what, figure(millis(took)), figure(millis(s.CPU()-before)))
	}
	var status [12]byte
	watchers := 0
	for ; watchers < 1000 && !bytes.HasSuffix(status[:], []byte("429")); watchers++ {
		lt.Must(s.request(b, "/v1/watch").Read(status[:]))
	}
	fmt.Printf("  watcher %d got %q; the server's peak is %.0f MiB\n", watchers, status, s.PeakMiB())
	verdict("256 MiB against the server", 256/s.PeakMiB(), 1)
}
