package main

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"jobledger/internal/api"
	lt "jobledger/internal/testing/ledgertest"
	"jobledger/jid"
)

func (h home) status() api.Status { return parse[api.Status](h.run("status", "--json")) }

func (h home) importText(text string) {
	p := h.command("ledger", "import", "-")
	p.Stdin = strings.NewReader(text)
	h.finish(p.start(), 0)
}

// walk calls fn with the content of each file under dir, which may be changing.
func walk(dir string, fn func(path string, content []byte)) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if content, _ := os.ReadFile(path); err == nil && entry.Type().IsRegular() {
			fn(path, content)
		}
		return nil
	})
}

// Row 16: https://github.com/saltstack/salt/issues/54924
func TestTheStreamIsBoundedAndSurvivesKills(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	for round := range 4 {
		s := h.serve("--live-events", "20", "--sync", "1h")
		h.importJobs(50*round+1, 50*round+50, "true")
		archiving := h.start("archive", "--server", "unix://"+filepath.Join(h.dir, "ledger.sock"))
		time.Sleep(time.Duration(round*round) * 10 * time.Millisecond) // to kill it at various steps
		lt.Check(s.Process.Kill())
		lt.Check(archiving.Process.Kill())
	}
	s := h.serve("--live-bytes", "4KiB")
	h.importJobs(1, 250, "true")
	lt.Eventually(t, "the stream to shrink", func() bool { return h.status().LiveBytes <= 4<<10 })
	if report := parse[api.Report](h.run("replay", "--verify", "--json")); report.Events != 750 {
		t.Errorf("%+v", report)
	}
	files := 0
	walk(filepath.Join(h.dir, "jetstream"), func(string, []byte) { files++ })
	if files > 50 {
		t.Errorf("%d files", files)
	}
	lt.Eventually(t, "the metric", func() bool { return strings.Contains(s.metrics(t), "\nledger_oldest_job_timestamp_seconds 1.") })
	h.stop(s)
}

// Rows 17 and 18: https://github.com/saltstack/salt/issues/69060 and 55295
func TestRetention(t *testing.T) {
	t.Parallel()
	h, config := newHome(t), filepath.Join(t.TempDir(), "ledger.yaml")
	event := func(tag, fun string, age time.Duration, more string) string {
		return fmt.Sprintf("salt/job/%s\t"+`{"fun":%s,"_stamp":%q,%s}`+"\n", tag, fun, time.Now().Add(-age).UTC().Format(time.RFC3339), more)
	}
	job := func(jid, fun string, first, last time.Duration, result string) string {
		return event(jid+"/new", fun, first, `"minions":["m1","m2"]`) +
			event(jid+"/ret/m1", fun, first, `"return":true`) + event(jid+"/ret/m2", fun, last, `"return":"`+result+`"`)
	}
	var noise strings.Builder
	for noise.Len() < 4<<20 {
		noise.WriteString(rand.Text())
	}
	const year = 366 * 24 * time.Hour
	h.importText(job("stale", `"test.ping"`, 2*time.Hour, 2*time.Hour, noise.String()) + job("fresh", `"test.ping"`, 2*time.Hour, 5*time.Minute, "") +
		job("state", `"state.apply"`, 9*year, 9*year, "") + job("both", `["test.ping","cmd.run"]`, year, year, "") + job("ancient", `"cmd.run"`, 3*year, 3*year, ""))
	kept := h.keep("checkpoint")
	size := func() (bytes int) {
		walk(h.dir, func(_ string, content []byte) { bytes += len(content) })
		return bytes
	}
	listed := func() (jids []string) {
		for _, j := range parse[[]struct{ JID string }](h.run("job", "list", "--json")) {
			jids = append(jids, j.JID)
		}
		return jids
	}
	before := size()

	lt.Check(os.WriteFile(config, []byte("retention:\n- {fun: test.ping, keep: 1h}\n- {fun: 'state.*', keep: forever}\n- {fun: '*', keep: 2y}"), 0o600))
	s := h.serve("--config", config)
	lt.Eventually(t, "the jobs to expire", func() bool { return fmt.Sprint(listed()) == "[fresh both state]" && size() < before/4 })
	h.matches("the audit", h.run("replay", "--verify", "--checkpoint", kept), `17 events: 6 erased or expired`)
	h.matches("the job", h.run("job", "show", "fresh"), `2 ok`)
	h.importText(event("stale/ret/m3", `"test.ping"`, 0, `"return":true`))
	p := h.start("job", "show", "stale")
	h.finish(p, 3)
	h.matches("the expired job", p.stderr(), `it expired at .* \(jobs of test.ping are kept for 1h`)
	p = h.start("job", "wait", "stale", "--timeout", "1h")
	h.finish(p, 3)
	h.matches("the wait for it", p.stderr(), `it expired at .* \(jobs of test.ping are kept for 1h[^;]*$`)
	h.stop(s)
}

func TestAnErasedSecretIsNowhere(t *testing.T) {
	t.Parallel()
	h, secret, backup := newHome(t), rand.Text(), filepath.Join(t.TempDir(), "backup")
	fill := strings.NewReplacer("SECRET", secret).Replace
	h.importJobs(1, 2, "true")
	h.importText(fill(`salt/job/the-job-that-leaked/new	{"fun":"state.sls","arg":["SECRET"],"tgt":"SECRET","metadata":{"k":"SECRET"},"minions":["a","b"]}
salt/job/the-job-that-leaked/ret/a	{"fun":"state.sls","return":{"cmd_|-SECRET_|-x_|-run":{"result":false,"comment":"SECRET"}}}
salt/job/probe/ret/b	{"fun":"saltutil.find_job","fun_args":["the-job-that-leaked"],"return":{"jid":"the-job-that-leaked","fun":"state.sls","arg":["SECRET"]}}`))
	s := h.serve()
	h.run("backup", backup)
	h.importText(fill(`salt/job/the-job-that-leaked/ret/b	{"fun":"state.sls","return":["SECRET"]}
salt/run/look/ret	{"fun":"runner.jobs.lookup_jid","fun_args":["jid=the-job-that-leaked"],"return":{"b":["SECRET"]}}`))
	h.importJobs(3, 3, "true")
	kept := h.keep("checkpoint")
	h.matches("the past", h.run("minion", "show", "a", "--at", "9"), secret)

	h.matches("the erasure", h.run("erase", "the-job-that-leaked", "--reason", "INC-42"), `(?s)with 2 look-ups.*Older backups still hold`)
	h.importText(fill(`salt/job/the-job-that-leaked/ret/c	{"return":"SECRET"}`))
	h.run("backup", backup)
	for _, args := range [][]string{
		{"replay", "--json"}, {"replay", "--json", "--from", backup}, {"job", "list", "--all", "--json"},
		{"minion", "show", "a", "--json"}, {"minion", "show", "a", "--at", "9"}, {"minion", "list", "--by-cause"},
	} {
		if strings.Contains(h.run(args...), secret) {
			t.Errorf("%q shows the secret", args)
		}
	}
	h.run("replay", "--verify", "--checkpoint", kept)
	h.run("replay", "--verify", "--checkpoint", kept, "--from", backup)
	h.matches("a repeat", h.run("erase", "the-job-that-leaked", "--reason", "again"), `removed already`)
	h.stop(s)
	for _, dir := range []string{h.dir, backup} {
		walk(dir, func(path string, content []byte) {
			if bytes.Contains(content, []byte(secret[:16])) {
				t.Errorf("%s holds the secret", path)
			}
		})
	}
}

func TestFollowAndTheCheckpointTimer(t *testing.T) {
	t.Parallel()
	h, dir := newHome(t), filepath.Join(t.TempDir(), "checkpoints")
	s := h.serve("--checkpoint-dir", dir, "--checkpoint-every", "50ms", "--live-events", "2")
	follower := h.start("replay", "--follow", "--json", "--kind", "return", "--user", "alice", "--limit", "8")
	h.importJobs(1, 2, "true")
	lt.Eventually(t, "the first returns", func() bool { return strings.Count(follower.stdout(), "\n") == 4 })
	var written []string
	lt.Eventually(t, "a checkpoint", func() bool {
		written = lt.Must(filepath.Glob(filepath.Join(dir, "*-6.checkpoint")))
		return written != nil
	})
	h.stop(s)
	h.importJobs(3, 4, "true")
	h.matches("the follower", h.finish(follower, 0), `\A(\{"seq":(2|3|5|6|8|9|11|12),.*\n){8}\z`)
	h.run("replay", "--verify", "--checkpoint", written[0])
}

func TestARestoredLedgerIssuesOnlyGreaterJIDs(t *testing.T) {
	t.Parallel()
	h, backup, future := newHome(t), filepath.Join(t.TempDir(), "backup"), jid.Format(time.Now().Add(time.Hour))
	s := h.serve()
	lt.Check(lt.Must(jid.Open(t.Context(), connectNATS(t.Context(), s.nats, s.token), jid.Options{})).Raise(t.Context(), future))
	h.run("backup", backup)
	h.stop(s)
	restored := newHome(t)
	restored.run("restore", backup)
	if restored.run("jid") <= future+"\n" {
		t.Error("the counter was not restored")
	}
}
