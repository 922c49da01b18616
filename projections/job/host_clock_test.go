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
	"jobledger/projections/load"
	"jobledger/subjects"
)

const day = 24 * time.Hour

// ran is a state run on a host whose one clock serves Salt and NATS.
func ran(id string, at time.Time, result string) lt.Message {
	return lt.Message{Recorded: at, Subject: "job." + id + ".ret.m", Data: `{"fun":"state.apply","return":` + run("s "+result) + `}`}
}

func setupWith(t *testing.T, past ...lt.Message) fixture {
	log, js := lt.LogOf(t, past...)
	store := lt.Must(projections.Open(t.TempDir(), log, projections.Options{Views: []projections.View{job.View, load.View}}))
	t.Cleanup(func() { lt.Check(store.Close()) })
	lt.Check(store.Sync(t.Context()))
	return fixture{t, log, js, store}
}

func (f fixture) audit() {
	lt.Must(f.store.Compare(f.Context(), func(view, key string) bool {
		f.Errorf("a fresh fold differs in the row %q of the %s view", key, view)
		return true
	}))
}

func TestAHostThatWasAheadPinsNothing(t *testing.T) {
	t.Parallel()
	now := time.Now()
	unanswered := lt.Message{Recorded: ahead.Add(time.Hour), Subject: "job.open.new", Data: `{"fun":"test.ping","minions":["gone"]}`}
	f := setupWith(t, ran("before", now.Add(-3*time.Hour), "true"), ran("z", ahead, "false"), ran("erased", ahead, "false"), unanswered)

	// JIDs never go back, so those that follow are of 2099 too.
	next, newest := jid.Format(ahead.Add(2*time.Hour)), "a"
	f.send(next, stamped("new", time.Now(), highstate), appliedAt(time.Now(), "false"))
	f.send(newest, appliedAt(time.Now(), "true"))
	lt.Check(f.store.Sync(t.Context()))
	lt.Must(f.log.Remove(t.Context(), ledger.Removal{Kind: subjects.Erase, JIDs: []string{"erased"}, Reason: "test"}))

	want := []string{newest, next, "open", "z", "before"}
	if got := f.list(job.Query{Minion: "m"}); !slices.Equal(got, []string{newest, next, "z", "before"}) || !slices.Equal(f.list(job.Query{}), want) {
		t.Errorf("the list is %q, and the minion's history %q", f.list(job.Query{}), got)
	}
	if h := f.health(); h.LastRun.JID != newest || h.Seen.After(time.Now()) || h.Seen.Before(now) {
		t.Errorf("seen at %s, and last in %+v", h.Seen, h.LastRun)
	}
	if active, _, err := load.List(t.Context(), f.store, load.Query{ActiveSince: now.Add(time.Hour)}); len(active) > 0 || err != nil {
		t.Errorf("active in the future are %+v (%v)", active, err)
	}
	if got := f.expired(now); !slices.Equal(got, []string{"before"}) {
		t.Errorf("%q expire at once", got)
	}
	lt.Check(f.timeouts(0).Sweep(t.Context(), time.Time{}, now.Add(day)))
	if got := f.expired(now.Add(2 * day)); !slices.Equal(got, want) {
		t.Errorf("only %q expire", got)
	}
	f.audit()
}

func TestJobsKeepTheirOrderWhateverTheHostsClockDoes(t *testing.T) {
	t.Parallel()
	right, epoch := time.Now().Add(-10*day).Truncate(time.Second), time.Unix(30, 0)
	after := right.Add
	for name, clock := range map[string][]time.Time{
		"ahead from the start":  {ahead, ahead.Add(time.Hour), right},
		"ahead by hours":        {right, after(5 * time.Hour), after(time.Hour)},
		"ahead by days":         {right, after(5 * day), after(time.Hour)},
		"ahead in two steps":    {right, right.AddDate(5, 0, 0), ahead, after(time.Hour)},
		"ahead again and again": {right, ahead, after(1e9), ahead, after(2e9), ahead, after(3e9), ahead, after(4e9), ahead, after(5e9)},
		"behind":                {right, after(time.Hour), epoch, epoch.Add(time.Hour)},
		"behind, then right":    {right, after(time.Hour), epoch, after(2 * time.Hour), epoch, after(3 * time.Hour)},
		"behind by a year":      {right, after(time.Hour), right.AddDate(-1, 0, 0), after(2 * time.Hour)},
		"behind, into a pause":  {right, after(2 * day), after(3 * day), after(4 * day), after(time.Hour)},
		"ahead, then behind":    {right, ahead, epoch, after(time.Hour)},
	} {
		t.Run(name, func(t *testing.T) {
			var past []lt.Message
			var want []string
			for i, at := range clock {
				id := fmt.Sprint(99 - i) // equal times would sort the other way
				past, want = append(past, ran(id, at, "true")), slices.Insert(want, 0, id)
			}
			f := setupWith(t, past...)
			jobs, _, err := job.List(t.Context(), f.store, job.Query{})
			if got := f.list(job.Query{}); !slices.Equal(got, want) || f.health().LastRun.JID != want[0] || err != nil {
				t.Fatalf("the list is %q, and the last run %+v (%v)", got, f.health().LastRun, err)
			}
			for i, j := range jobs {
				at := clock[len(clock)-1-i]
				if j.Time.After(after(5*day)) || j.Time.Before(after(-projections.MaxSkew-time.Second)) || at.Equal(right) && !j.Time.Equal(right) {
					t.Errorf("the job of %s is dated %s", at, j.Time)
				}
			}
			if got := f.expired(right); got != nil {
				t.Errorf("%q expire early", got)
			}
		})
	}
}

func TestMinionsGoMissingWhileTheHostIsBehind(t *testing.T) {
	t.Parallel()
	epoch := time.Unix(30, 0)
	f := setupWith(t, ran("before", time.Now(), "true"), lt.Message{Recorded: epoch, Subject: "job.open.new", Data: `{"minions":["m"]}`})
	lt.Check(f.timeouts(0).Sweep(t.Context(), epoch, epoch.Add(day)))
	if s := lt.Must(job.Summarize(t.Context(), f.store, "open")); s.Status != job.StatusIncomplete {
		t.Errorf("%+v", s)
	}
}
