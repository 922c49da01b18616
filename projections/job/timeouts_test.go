package job_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	lt "jobledger/internal/testing/ledgertest"
	"jobledger/ledger"
	"jobledger/projections"
	"jobledger/projections/job"
	"jobledger/subjects"
)

func (f fixture) timeouts(retries int) job.Timeouts {
	return job.Timeouts{Log: f.log, Store: f.store, Silence: time.Hour, ProbeRetries: retries}
}

// recorded returns when the last event was.
func (f fixture) recorded() time.Time {
	return lt.Must(f.log.Event(f.Context(), lt.Must(f.log.Head(f.Context())))).Recorded
}

func (f fixture) is(jid, want string) {
	f.Helper()
	if f.describe(jid) != `"ping" "*" `+want {
		f.Errorf("got %s, want %s", f.describe(jid), want)
	}
}

func stamped(subject string, at time.Time, fields string) string {
	return fmt.Sprintf(`%s {"_stamp":%q%s}`, subject, at.Format(time.RFC3339Nano), fields)
}

// https://github.com/saltstack/salt/issues/41197
func TestPendingThenMissingThenLate(t *testing.T) {
	t.Parallel()
	f := setup(t)
	f.send("J", ping, `ret.a {}`)
	var longAgo time.Time
	deadline := f.recorded().Add(time.Hour)
	lt.Check(f.timeouts(0).Sweep(t.Context(), longAgo, deadline.Add(-1)))
	f.is("J", "running a=ok b=pending")

	// A server that has just come back blames nobody for its own absence.
	lt.Check(f.timeouts(0).Sweep(t.Context(), deadline.Add(-time.Minute), deadline))
	f.is("J", "running a=ok b=pending")

	lt.Check(f.timeouts(0).Sweep(t.Context(), longAgo, deadline))
	f.is("J", "incomplete a=ok b=missing")
	if reason := lt.Must(job.Read(t.Context(), f.log, "J")).Minions["b"].Reason; reason != "silent for 1h0m0s" {
		t.Error(reason)
	}

	// More minions reopen the job, and can go missing in turn.
	f.send("J", `expect {"minions":["b","c"]}`)
	f.is("J", "running a=ok b=missing c=pending")
	lt.Check(f.timeouts(0).Sweep(t.Context(), longAgo, deadline.Add(time.Hour)))
	f.send("J", stamped("ret.b", deadline.Add(time.Second), `,"retcode":1`), stamped("ret.c", deadline.Add(time.Second), ""))
	f.is("J", "failed a=ok b=failed!late c=ok")
}

func TestManyServersDeclareOnce(t *testing.T) {
	t.Parallel()
	f := setup(t)
	f.send("J", ping)
	due := f.recorded().Add(time.Hour)
	var servers sync.WaitGroup
	for i := range 4 {
		c := f.timeouts(0)
		c.Store = lt.Must(projections.Open(t.TempDir(), f.log, projections.Options{Views: []projections.View{job.View}}))
		defer c.Store.Close()
		servers.Go(func() { lt.Check(c.Sweep(t.Context(), time.Time{}, due.Add(time.Duration(i)))) })
	}
	servers.Wait()
	f.is("J", "incomplete a=missing b=missing")
	if len(lt.Events(t, f.log, ledger.Filter{})) != 2 {
		t.Error("more than one event declares them missing")
	}
}

const probe = `new {"fun":"saltutil.find_job","arg":["J"],"timeout":4,"minions":["a","b"]}`

func answer(minion, running string) string {
	return `ret.` + minion + ` {"fun":"saltutil.find_job","fun_args":["J"],"return":` + running + `}`
}

// https://github.com/saltstack/salt/issues/20101
func TestAProbeThatFindsTheJobKeepsAMinionPending(t *testing.T) {
	t.Parallel()
	f := setup(t)
	f.send("J", ping)
	deadline := f.recorded().Add(time.Hour)
	f.send("P", probe, answer("b", `{}`), answer("a", `{"jid":"J","pid":7}`))
	running := f.recorded()
	lt.Check(f.timeouts(0).Sweep(t.Context(), time.Time{}, deadline))
	f.is("J", "running a=pending b=missing")

	j := lt.Must(job.Read(t.Context(), f.log, "J"))
	lt.Check(job.Annotate(t.Context(), f.store, &j))
	if !j.Minions["a"].RunningAt.Equal(running) || !j.Minions["b"].RunningAt.IsZero() {
		t.Errorf("%+v", j.Minions)
	}
	if listed := f.list(job.Query{}); fmt.Sprint(listed) != "[J]" {
		t.Errorf("listed %v", listed)
	}
	lt.Check(f.timeouts(0).Sweep(t.Context(), time.Time{}, running.Add(time.Hour)))
	f.is("J", "incomplete a=missing b=missing")
}

func TestUnansweredProbesSpendTheRetryBudget(t *testing.T) {
	t.Parallel()
	for retries, missingAfter := range map[int]int{0: 1, 2: 3, -1: 99} {
		f := setup(t)
		f.send("J", ping)
		for n := 1; n <= 4; n++ {
			f.send(fmt.Sprint("P", n), probe, answer("a", `{"jid":"J"}`))
			sent := f.recorded()
			for _, wait := range []time.Duration{8 * time.Second, 9 * time.Second} {
				// One sweep closes the probe, and the next its job.
				lt.Check(f.timeouts(retries).Sweep(t.Context(), time.Time{}, sent.Add(wait)))
				lt.Check(f.timeouts(retries).Sweep(t.Context(), time.Time{}, sent.Add(wait)))
				if n > missingAfter || n == missingAfter && wait == 9*time.Second {
					f.is("J", "running a=pending b=missing")
				} else {
					f.is("J", "running a=pending b=pending")
				}
			}
		}
	}
}

func TestAnImportClosesOnlyItsOwnOldJobs(t *testing.T) {
	t.Parallel()
	f := setup(t)
	now := time.Now()
	const fields = `,"fun":"ping","tgt":"*","minions":["a","b"]`
	f.send("old", stamped("new", now.Add(-3*time.Hour), fields))
	f.send("not-ours", stamped("new", now.Add(-3*time.Hour), fields))
	f.send("recent", stamped("new", now.Add(-3*time.Hour), fields), stamped("ret.a", now.Add(-time.Minute), ""))
	if n := lt.Must(f.timeouts(0).CloseOld(t.Context(), []string{"old", "recent", "unknown"}, now)); n != 2 {
		t.Errorf("closed %d", n)
	}
	f.is("not-ours", "running a=pending b=pending")
	f.is("recent", "running a=ok b=pending")
	// Lateness goes by the history's own times.
	f.send("old", stamped("ret.a", now.Add(-150*time.Minute), ""), stamped("ret.b", now.Add(-90*time.Minute), ""))
	f.is("old", "ok a=ok b=ok!late")
}

func TestOnlyProbesInARowAndOutsideOutagesCount(t *testing.T) {
	t.Parallel()
	f := setup(t)
	f.send("J", ping)
	lapse := func(probeJID string, outage bool) {
		f.send(probeJID, probe)
		var since time.Time
		if outage {
			since = f.recorded().Add(time.Second)
		}
		for range 2 {
			lt.Check(f.timeouts(1).Sweep(t.Context(), since, f.recorded().Add(time.Minute)))
		}
	}
	lapse("P1", false)
	lapse("P2", true)
	f.is("J", "running a=pending b=pending")
	f.send("P3", answer("a", `{}`))
	lapse("P4", false)
	f.is("J", "running a=pending b=missing")
}

func TestAMasterIsToldToProbeBeforeAMinionGoesMissing(t *testing.T) {
	t.Parallel()
	f := setup(t)
	lt.Must(f.log.Append(t.Context(), ledger.Record{Kind: subjects.Publish, JID: "J", Master: "top", Data: lt.JSON(strings.TrimPrefix(ping, "new "))}))
	deadline := f.recorded().Add(time.Hour)
	overdue := func(master string, before time.Duration) string {
		return fmt.Sprint(lt.Must(f.timeouts(0).Overdue(t.Context(), master, deadline.Add(-before))))
	}
	if got := overdue("top", 2*time.Minute) + overdue("other", 0) + overdue("top", time.Minute); got != "[][][{J [a b]}]" {
		t.Error(got)
	}
	// Nobody is asked twice at once, or given up while the answer may still come.
	f.send("P", `new {"fun":"saltutil.find_job","arg":["J"],"minions":["a"]}`)
	if got := overdue("top", time.Minute); got != "[{J [b]}]" {
		t.Error(got)
	}
	lt.Check(f.timeouts(0).Sweep(t.Context(), time.Time{}, deadline))
	f.is("J", "running a=pending b=missing")
	lt.Check(f.timeouts(0).Sweep(t.Context(), time.Time{}, deadline))
	f.is("J", "incomplete a=missing b=missing")
}

func TestWhatKeepsABatchOpen(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ sign, want string }{
		"a heartbeat":         {`ret.top {"fun":"runner.ledger.running","tgt":"top","return":{"jid":"J"}}`, "running a=pending b=pending c=pending"},
		"a minion that works": {answer("a", `{"jid":"J"}`), "running a=pending b=pending c=pending"},
		"one that is idle":    {answer("a", `{}`), "incomplete a=missing b=missing c=missing"},
	} {
		f := setup(t)
		f.send("J", batch)
		deadline := f.recorded().Add(time.Hour)
		f.send("P", c.sign)
		lt.Check(f.timeouts(0).Sweep(t.Context(), time.Time{}, deadline))
		if got := f.describe("J"); got != `null "*" `+c.want {
			t.Errorf("%s: %s", name, got)
		}
	}
}

func TestASliceWithItsOwnJIDIsPartOfItsBatch(t *testing.T) {
	t.Parallel()
	f := setup(t)
	f.send("B", batch, `ret.a {}`, `expect {"minions":["b"],"ledger_batch":{"slice":"J"}}`)
	f.send("J", `new {"minions":["b"],"kwargs":{"metadata":{"ledger_batch":"B"}}}`)
	f.send("P", `new {"fun":"saltutil.find_job","arg":["J"],"minions":["b"]}`, `missing {"minions":["b"]}`)
	lt.Check(f.timeouts(0).Sweep(t.Context(), time.Time{}, f.recorded()))
	slice := lt.Must(job.Show(t.Context(), f.log, f.store, "J"))
	if got := fmt.Sprint(f.list(job.Query{}), slice.Parent, f.describe("B")); got != `[B]Bnull "*" running a=ok b=missing c=pending` {
		t.Error(got)
	}
}
