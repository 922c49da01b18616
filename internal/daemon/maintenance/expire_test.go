package maintenance

import (
	"fmt"
	"log/slog"
	"testing"
	"time"

	lt "jobledger/internal/testing/ledgertest"
	"jobledger/ledger"
	"jobledger/projections"
	"jobledger/projections/job"
	"jobledger/projections/states"
)

// The real clock plays the one that has leapt: the logs lie in its past.
func TestRetentionDoesNotBelieveALeapAtOnce(t *testing.T) {
	t.Parallel()
	const hour, day, year = time.Hour, 24 * time.Hour, 366 * 24 * time.Hour
	for name, c := range map[string]struct {
		ages  []time.Duration
		quiet time.Duration
		kept  string
	}{
		"no event since the leap":   {[]time.Duration{20*year + 3*hour, 20 * year}, 0, "[1]"},
		"an idle ledger":            {[]time.Duration{5 * day}, 5 * day, "[]"},
		"a leap that has held":      {[]time.Duration{5 * day, 3 * day, 2*day + hour, day + 2*hour, 3 * hour, 0}, 0, "[5]"},
		"events since the leap":     {[]time.Duration{20 * year, hour / 2, 0}, 0, "[2 1 0]"},
		"an hour since the leap":    {[]time.Duration{20 * year, 2 * hour, 0}, 0, "[2]"},
		"two leaps":                 {[]time.Duration{40 * year, 30 * year, 0}, 0, "[2 1 0]"},
		"a pause of under a day":    {[]time.Duration{23 * hour}, 0, "[]"},
		"a leap that has just come": {[]time.Duration{2 * day, 0}, 0, "[1 0]"},
	} {
		t.Run(name, func(t *testing.T) {
			var past []lt.Message
			for i, age := range c.ages {
				past = append(past, lt.Message{Recorded: time.Now().Add(-age), Subject: fmt.Sprintf("job.%d.ret.m", i), Data: `{"fun":"f"}`})
			}
			log, _ := lt.LogOf(t, past...)
			views := lt.Must(projections.Open(t.TempDir(), log, projections.Options{Views: []projections.View{job.View}}))
			defer views.Close()
			m := &Maintainer{Policy: Policy{Retention: []job.RetentionRule{{Fun: "*", Keep: hour}}}, Log: log, Views: views, Logger: slog.New(slog.DiscardHandler)}
			// The second run sees what the first has recorded by the new clock.
			lt.Check(m.expire(t.Context(), time.Now(), c.quiet))
			lt.Check(m.expirer()(t.Context()))
			jobs, _, err := job.List(t.Context(), views, job.Query{})
			var kept []string
			for _, j := range jobs {
				kept = append(kept, j.JID)
			}
			if fmt.Sprint(kept) != c.kept || err != nil {
				t.Errorf("kept are %q (%v)", kept, err)
			}
		})
	}
}

func TestUnchangedRunsExpireSooner(t *testing.T) {
	t.Parallel()
	const run = `{"fun": "state.apply", "return": {"file_|-a_|-a_|-managed": {"result": %t, "changes": {%s}}}}`
	quiet, changed, failed := fmt.Sprintf(run, true, ""), fmt.Sprintf(run, true, `"diff": "x"`), fmt.Sprintf(run, false, "")
	var past []lt.Message
	for i, r := range []struct{ jid, data string }{
		{"first", quiet},
		{"repeat", quiet},
		{"changed", changed},
		{"command", `{"fun": "cmd.run", "return": ""}`},
		{"again", quiet},
		{"before", quiet},
		{"failed", failed},
		{"mended", quiet},
		{"last", quiet},
	} {
		past = append(past, lt.Message{Recorded: time.Now().Add(time.Duration(i-200) * time.Minute), Subject: "job." + r.jid + ".ret.m", Data: r.data})
	}
	log, _ := lt.LogOf(t, past...)
	views := lt.Must(projections.Open(t.TempDir(), log, projections.Options{Views: []projections.View{job.View, states.View}}))
	defer views.Close()
	// The runs that the first rule spares go with all others, once the second has run out.
	for _, c := range []struct {
		keep time.Duration
		kept string
	}{
		{0, "[last mended failed before command changed first]"},
		{24 * time.Hour, "[last mended failed before command changed first]"},
		{2 * time.Hour, "[]"},
	} {
		rules := []job.RetentionRule{{Fun: "*", Keep: time.Hour, Unchanged: true}, {Fun: "*", Keep: c.keep}}
		m := &Maintainer{Policy: Policy{Retention: rules}, Log: log, Views: views, Logger: slog.New(slog.DiscardHandler)}
		lt.Check(m.expire(t.Context(), time.Now(), 0))
		jobs, _, err := job.List(t.Context(), views, job.Query{})
		var kept []string
		for _, j := range jobs {
			kept = append(kept, j.JID)
		}
		if fmt.Sprint(kept) != c.kept || err != nil {
			t.Errorf("with keep %s, kept are %q (%v)", c.keep, kept, err)
		}
		if n := m.describeSelf(time.Now(), time.Now()).RetentionRules; n != 1 {
			t.Errorf("one rule with keep-unchanged counts as %d", n)
		}
	}
}

func TestTheOldestJobsExpireFirst(t *testing.T) {
	t.Parallel()
	var past []lt.Message
	for i := range 5 {
		past = append(past, lt.Message{Recorded: time.Now().Add(time.Duration(i-200) * time.Minute), Subject: fmt.Sprintf("job.%d.ret.m", i), Data: `{"fun":"f"}`})
	}
	log, _ := lt.LogOf(t, past...)
	views := lt.Must(projections.Open(t.TempDir(), log, projections.Options{Views: []projections.View{job.View}}))
	defer views.Close()
	m := &Maintainer{Policy: Policy{Retention: []job.RetentionRule{{Fun: "*", Keep: time.Hour}}}, Log: log, Views: views, Logger: slog.New(slog.DiscardHandler)}
	lt.Check(m.expirePages(t.Context(), 0, time.Now(), projections.Page{Limit: 2}))
	var removed [][]string
	for _, e := range lt.Events(t, log, ledger.Filter{After: 5}) {
		removed = append(removed, e.Payload().Removal().JIDs)
	}
	if fmt.Sprint(removed) != "[[0] [1 2] [3 4]]" {
		t.Errorf("the expiries name %q", removed)
	}
}
