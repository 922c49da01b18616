package job_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	lt "jobledger/internal/testing/ledgertest"
	"jobledger/jid"
	"jobledger/ledger"
	"jobledger/projections"
	"jobledger/projections/job"
	"jobledger/subjects"
)

var (
	ahead  = time.Date(2099, 1, 1, 0, 0, 0, 0, time.UTC)
	behind = time.Date(2001, 1, 1, 0, 0, 0, 0, time.UTC)
)

const highstate = `,"fun":"state.apply","minions":["m"]`

func appliedAt(at time.Time, result string) string {
	return stamped("ret.m", at, `,"fun":"state.apply","return":`+run("s "+result))
}

func (f fixture) health() job.Activity {
	return lt.Must(job.ActivityOf(f.Context(), f.store, "m"))
}

// expired returns the jobs that a rule of one hour no longer keeps.
func (f fixture) expired(now time.Time) []string {
	jids, _, err := job.Expired(f.Context(), f.store, []job.RetentionRule{{Fun: "*", Keep: time.Hour}}, 0, now, projections.Page{})
	return lt.Must(jids, err)
}

func TestAClockThatIsAheadPinsNothing(t *testing.T) {
	t.Parallel()
	f := setup(t)
	f.send("published", stamped("new", ahead, highstate), appliedAt(ahead, "false"))
	f.send(jid.Format(ahead), appliedAt(ahead, "false"))
	f.send("given-up", stamped("new", ahead, highstate), stamped("missing", ahead, `,"minions":["m"]`))
	f.send("newest", appliedAt(time.Now(), "true"))

	want := []string{"newest", "given-up", jid.Format(ahead), "published"}
	if got := f.list(job.Query{}); !slices.Equal(got, want) {
		t.Errorf("the list is %q", got)
	}
	if h := f.health(); h.Runs[0].JID != "newest" || h.Seen.After(time.Now()) {
		t.Errorf("%+v", h)
	}
	if c := lt.Must(job.MachineHealths(t.Context(), f.store, nil))["m"]; c.Latest.JID != "newest" {
		t.Errorf("the minion stands by %+v", c.Latest)
	}
	if got := f.expired(time.Now().Add(2 * time.Hour)); !slices.Equal(got, want) {
		t.Errorf("only %q expire", got)
	}
	f.describe("published")
}

func TestAReturnIsNoOlderThanItsPublish(t *testing.T) {
	t.Parallel()
	f := setup(t)
	before := time.Now().Add(-48 * time.Hour).UTC().Truncate(time.Second)
	f.send("broken", appliedAt(before, "false"))
	f.send("mended", stamped("new", time.Now(), highstate), appliedAt(behind, "true"))
	if h := f.health(); h.LastRun.JID != "mended" || time.Since(h.Seen) > time.Hour {
		t.Errorf("seen at %s, and last in %+v", h.Seen, h.LastRun)
	}
	if silent, _, err := job.Minions(t.Context(), f.store, job.MinionQuery{SilentSince: time.Now().Add(-time.Hour)}); len(silent) > 0 || err != nil {
		t.Errorf("silent are %+v (%v)", silent, err)
	}

	lt.Must(f.log.Remove(t.Context(), ledger.Removal{Kind: subjects.Erase, JIDs: []string{"mended"}, Reason: "test"}))
	rebuilt := f
	rebuilt.store = lt.Must(projections.Open(t.TempDir(), f.log, projections.Options{Views: []projections.View{job.View}}))
	defer rebuilt.store.Close()
	if got, want := f.health().Seen, rebuilt.health().Seen; got != want {
		t.Errorf("seen at %s after the erasure, and at %s after a rebuild", got, want)
	}
}

func TestAJobIsNoOlderThanAJIDThatWasJustIssued(t *testing.T) {
	t.Parallel()
	f := setup(t)
	f.send("earlier", appliedAt(time.Now().Add(-time.Minute), "false"))
	runner, published := jid.Format(time.Now().Add(-time.Second)), jid.Format(time.Now())
	f.send(published, appliedAt(behind, "true"), stamped("new", behind, highstate))
	f.send(runner, `ret.master {"return":{"fun":"runner.x","_stamp":"2001-01-01T00:00:00"}}`)
	if got := f.list(job.Query{}); !slices.Equal(got, []string{published, runner, "earlier"}) {
		t.Errorf("the list is %q", got)
	}
	if h := f.health(); h.LastRun.JID != published {
		t.Errorf("%+v", h.LastRun)
	}
}

func TestWhatArrivesLateSortsByWhenItHappened(t *testing.T) {
	t.Parallel()
	f := setup(t)
	f.send("newest", appliedAt(time.Now(), "true"))
	spooled := time.Now().Add(-10 * time.Minute)
	f.send(jid.Format(spooled), stamped("new", spooled, highstate), appliedAt(spooled, "false"))
	f.send(jid.Format(hour(5)), stamped("new", hour(1), highstate), appliedAt(hour(1), "false")) // a JID in local time
	f.send("old", stamped("new", hour(2), highstate), appliedAt(hour(2), "false"))
	if got := f.list(job.Query{}); !slices.Equal(got, []string{"newest", jid.Format(spooled), "old", jid.Format(hour(5))}) {
		t.Errorf("the list is %q", got)
	}

	// A publish that cannot be dated must not make its old returns new.
	f.send("misdated", stamped("new", ahead, highstate), appliedAt(hour(3), "false"))
	if h := f.health(); h.LastRun.JID != "newest" {
		t.Errorf("%+v", h.LastRun)
	}
}

func TestOnlyImportedJobsExpireSoonerThanTheirArrivalAllows(t *testing.T) {
	t.Parallel()
	f := setup(t)
	for _, origin := range []string{"import", "salt"} {
		lt.Must(f.log.Append(t.Context(), ledger.Record{Kind: subjects.Publish, JID: origin, Origin: origin, Occurred: behind, Data: lt.JSON(`{"minions":["m"]}`)}))
	}
	lt.Must(f.timeouts(0).CloseOld(t.Context(), []string{"import", "salt"}, time.Now()))
	f.send("direct", appliedAt(behind, "true"))
	for after, want := range map[time.Duration]string{0: "[import]", 2 * time.Hour: "[salt import direct]"} {
		if got := fmt.Sprint(f.expired(time.Now().Add(after))); got != want {
			t.Errorf("after %s, %s expire", after, got)
		}
	}
	// A server whose clock is behind must not overlook the arrivals.
	if got := fmt.Sprint(f.expired(behind.AddDate(1, 0, 0))); got != "[import]" {
		t.Errorf("in 2002, %s expire", got)
	}
}

func TestAJobDoesNotExpireEarlyBecauseJetStreamsClockWasBehind(t *testing.T) {
	t.Parallel()
	f := setup(t)
	view := job.View
	view.Fold = func(rows *projections.Rows, e ledger.Event) {
		e.Recorded = behind
		job.View.Fold(rows, e)
	}
	f.store = lt.Must(projections.Open(t.TempDir(), f.log, projections.Options{Views: []projections.View{view}}))
	defer f.store.Close()
	f.send("new", appliedAt(time.Now(), "true"))
	for after, want := range map[time.Duration]int{0: 0, 2 * time.Hour: 1} {
		if got := f.expired(time.Now().Add(after)); len(got) != want {
			t.Errorf("after %s, %q expire", after, got)
		}
	}
}
