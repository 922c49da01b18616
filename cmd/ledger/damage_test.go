package main

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2"

	"jobledger/internal/api"
	"jobledger/internal/storage/rows/rowkey"
	lt "jobledger/internal/testing/ledgertest"
	"jobledger/projections/job"
)

// importJobs imports jobs of three events each. Job n has the events 3n-2 to 3n.
func (h home) importJobs(first, last int, result string) {
	var text strings.Builder
	for n := first; n <= last; n++ {
		fmt.Fprintf(&text, "salt/job/j%d/new\t"+`{"fun":"cmd.run","user":"alice","minions":["a","b"]}`+"\n", n)
		for _, minion := range []string{"a", "b"} {
			fmt.Fprintf(&text, "salt/job/j%d/ret/%s\t"+`{"fun":"cmd.run","return":"%s-%[1]d-%[2]s."}`+"\n", n, minion, result)
		}
	}
	p := h.command("ledger", "import", "-")
	p.Stdin = strings.NewReader(text.String())
	h.finish(p.start(), 0)
}

func (h home) keep(args ...string) (path string) {
	path = filepath.Join(h.TempDir(), "kept")
	lt.Check(os.WriteFile(path, []byte(h.run(args...)), 0o600))
	return path
}

// editBlock changes the file of a stream that holds some bytes, which it is told the place of.
func (h home) editBlock(stream, mark string, edit func(content []byte, at int) []byte) {
	for _, path := range lt.Must(filepath.Glob(filepath.Join(h.dir, "jetstream/*/streams", stream, "msgs/*.blk"))) {
		if content := lt.Must(os.ReadFile(path)); bytes.Contains(content, []byte(mark)) {
			lt.Check(os.WriteFile(path, edit(content, bytes.Index(content, []byte(mark))), 0o600))
			return
		}
	}
	h.Fatalf("no file of %s holds %q", stream, mark)
}

func flip(content []byte, at int) []byte {
	content[at+20] ^= 1
	return content
}

func (h home) removeFiles(pattern string) {
	for _, path := range lt.Must(filepath.Glob(filepath.Join(h.dir, pattern))) {
		lt.Check(os.RemoveAll(path))
	}
}

func (h home) matches(what, text, pattern string) {
	h.Helper()
	if !regexp.MustCompile(pattern).MatchString(text) {
		h.Errorf("%s: %.1500s\ndoes not match %s", what, text, pattern)
	}
}

func (s served) metrics(t *testing.T) string {
	req := lt.Must(http.NewRequestWithContext(t.Context(), http.MethodGet, s.url+"/metrics", nil))
	req.Header.Set("Authorization", "Bearer "+s.token)
	resp, err := http.DefaultClient.Do(req)
	lt.Check(err)
	defer resp.Body.Close()
	return string(lt.Must(io.ReadAll(resp.Body)))
}

// page signs in, and returns one.
func (s served) page(address string) string {
	browser := http.Client{Jar: lt.Must(cookiejar.New(nil))}
	resp, err := browser.PostForm(s.url+"/ui/sign-in", url.Values{"token": {s.token}, "next": {address}})
	lt.Check(err)
	defer resp.Body.Close()
	return string(lt.Must(io.ReadAll(resp.Body)))
}

func TestDamageIsCaught(t *testing.T) {
	t.Parallel()
	const indexes = "jetstream/*/streams/*/msgs/index.db"
	cut := func(content []byte, at int) []byte { return content[:at] }
	for name, c := range map[string]struct {
		damage func(home)
		finds  string
		// job is shown with what it says of its loss, if anything can.
		job, says string
	}{
		"a flipped byte": {
			func(h home) { h.editBlock("LEDGER", "job.j8.ret.a", flip) }, `(?m)^DAMAGE events? 23\b`, "j8", `lost`,
		},
		"a flipped byte, after a crash": {
			func(h home) { h.editBlock("LEDGER", "job.j8.ret.a", flip); h.removeFiles(indexes) }, `(?m)^DAMAGE events? 23\b`, "j8", `lost`,
		},
		"a deleted message": {func(h home) {
			s := h.serve()
			lt.Check(lt.Must(connectNATS(h.Context(), s.nats, s.token).Stream(h.Context(), "LEDGER")).DeleteMsg(h.Context(), 23))
			h.stop(s)
		}, `(?m)^DAMAGE event 23: gone from the log`, "j8", `event 23, the return of a, is lost`},
		"a cut tail": {
			func(h home) { h.editBlock("LEDGER", "job.j10.ret.a", cut) }, `(?m)^DAMAGE events 29 to 30`, "j10", `lost`,
		},
		"a cut tail, after a crash": {
			func(h home) { h.editBlock("LEDGER", "job.j10.ret.a", cut); h.removeFiles(indexes) }, `(?m)^DAMAGE events 29 to 30`, "j10", `lost`,
		},
		"an altered segment": {
			func(h home) { h.editBlock("OBJ_LEDGER_ARCHIVE", "LEDGERSEG", flip) }, `(?m)^DAMAGE .*events 1 to 15`, "j2", `missing or altered`,
		},
		"an altered manifest": {
			func(h home) { h.editBlock("OBJ_LEDGER_ARCHIVE", `"segments"`, flip) }, `(?s)manifest.*DAMAGE events 1 to 15: gone from the log`, "j2", `lost`,
		},
		"a missing segment": {func(h home) {
			s := h.serve()
			bucket := lt.Must(connectNATS(h.Context(), s.nats, s.token).ObjectStore(h.Context(), "LEDGER_ARCHIVE"))
			for _, object := range lt.Must(bucket.List(h.Context())) {
				if strings.HasPrefix(object.Name, "segment/") {
					lt.Check(bucket.Delete(h.Context(), object.Name))
				}
			}
			h.stop(s)
		}, `(?m)^DAMAGE the segment of events 1 to 15 .* is missing`, "j2", `missing or altered`},
		"an edited view": {func(h home) {
			db := lt.Must(pebble.Open(filepath.Join(h.dir, "views/pebble"), &pebble.Options{}))
			key := []byte(rowkey.Part(fmt.Sprint("job/", job.View.Version)) + "hj3")
			value, closer, err := db.Get(key)
			lt.Check(err)
			lt.Check(db.Set(key, bytes.ReplaceAll(value, []byte("alice"), []byte("mallo")), nil))
			lt.Check(closer.Close())
			lt.Check(db.Flush())
			lt.Check(db.Close())
		}, `(?m)^DAMAGE the job view differs from a fresh fold in 1 of its rows, such as "hj3"`, "", ""},
		"a forged log under the true views": {func(h home) {
			h.removeFiles("jetstream")
			forger := newHome(h.T)
			forger.importJobs(1, 11, "forged")
			lt.Check(os.Rename(filepath.Join(forger.dir, "jetstream"), filepath.Join(h.dir, "jetstream")))
		}, `(?m)^DAMAGE the log differs from what the views had folded: event 30`, "", ""},
		"a consistent forgery, signed with the true key": {func(h home) {
			h.removeFiles("jetstream")
			h.removeFiles("views")
			h.importJobs(1, 11, "forged")
			h.run("replay", "--verify")
		}, `(?m)^DAMAGE the log does not extend the checkpoint of size 30`, "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := newHome(t)
			h.importJobs(1, 5, "true")
			h.run("archive")
			h.importJobs(6, 10, "true")
			kept, backup := h.keep("checkpoint"), filepath.Join(t.TempDir(), "backup")
			h.matches("an untouched ledger", h.run("replay", "--verify", "--checkpoint", kept), `(?s)extends the checkpoint of size 30.*Verified`)

			c.damage(h)
			s := h.serve()
			if c.job != "" {
				h.matches("the job", h.run("job", "show", c.job), `(?m)^Damage .*`+c.says)
				h.finish(h.start("status"), 1)
				// Views that were folded again do not know that there was a return.
				page := s.page("job?jid=" + c.job)
				h.matches("the page", page, `(?s)The log is damaged.*(The log no longer has this return|no return yet)`)
				if strings.Contains(page, "0001-") {
					t.Errorf("the page makes up a time: %s", page)
				}
			}
			h.matches("the audit", h.finish(h.start("replay", "--verify", "--checkpoint", kept), 1), c.finds)
			h.matches("the status", h.finish(h.start("status"), 1), `(?m)^Damage +\w`)
			lt.Eventually(t, "the metric and the log", func() bool {
				return !strings.Contains(s.metrics(t), "\nledger_damage 0") && strings.Contains(s.stderr(), "the ledger is damaged")
			})
			h.importJobs(20, 20, "later")
			if j := parse[api.Summary](h.run("job", "wait", "j20", "--json")); j.Status != "ok" {
				t.Errorf("it does not go on recording: %+v", j)
			}
			_ = h.start("backup", backup).Wait() // which must end, whatever it says
			h.stop(s)
		})
	}
}

func TestABackupIsNotReplacedByAForgery(t *testing.T) {
	t.Parallel()
	h, backup := newHome(t), filepath.Join(t.TempDir(), "backup")
	h.importJobs(1, 3, "true")
	h.run("backup", backup)
	for _, jobs := range []int{2, 4} {
		forger := newHome(t)
		forger.importJobs(1, jobs, "forged")
		p := forger.start("backup", backup)
		forger.finish(p, 1)
		h.matches("the refusal", p.stderr(), "does not extend the backup")
	}
	h.matches("the backup", h.run("replay", "--from", backup), `true-3-b`)
}

func TestABackupStaysWhole(t *testing.T) {
	t.Parallel()
	h, backup := newHome(t), filepath.Join(t.TempDir(), "backup")
	h.importLarge("large")
	h.run("backup", backup)
	for _, rotten := range []string{"", "other"} {
		lt.Check(os.WriteFile(filepath.Join(backup, "bodies/1.body"), []byte(rotten), 0o600))
		h.finish(h.start("restore", backup, "--data", t.TempDir()), 1)
		h.matches("the next backup", h.run("backup", backup), "1 copied")
	}

	h.importJobs(1, 2, "true")
	h.editBlock("LEDGER", "job.j1.ret.a", flip)
	h.finish(h.start("backup", backup), 1)
	h.matches("the backup", h.run("replay", "--from", backup, "--verify"), "Read 1 event")

	h.editBlock("OBJ_LEDGER_BODIES", "LEDGER_BODIES.C.", func(content []byte, at int) []byte { return flip(content, at+100) })
	second, restored := filepath.Join(t.TempDir(), "second"), newHome(t)
	h.run("replay", "--rebuild") // which accepts the hole
	h.matches("a new backup", h.finish(h.start("backup", second, "--json"), 1), `"lost":2`)
	restored.run("restore", second)
	restored.run("job", "wait", "j2")
}

func TestAnErasureSaysWhatItCouldNotReach(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	h.importJobs(1, 2, "true")
	h.run("archive")
	h.editBlock("OBJ_LEDGER_ARCHIVE", "LEDGERSEG", flip)
	for _, what := range []string{"the erasure", "its repeat"} {
		p := h.start("erase", "j1", "--reason", "a leak")
		h.finish(p, 1)
		h.matches(what, p.stderr(), "some of its events may remain")
	}
}
