package fleet

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"jobledger/internal/api"
	"jobledger/internal/encoding/input"
	"jobledger/internal/result"
	"jobledger/projections"
	"jobledger/projections/job"
	"jobledger/projections/states"
)

// Standings tells how minions stand at one moment. The states view knows what is failing
// on each, and the job view whether it still answers.
type Standings struct {
	Store *projections.Store
	Now   time.Time
	// SilentAfter is how long a minion may give no answer before it is silent.
	SilentAfter time.Duration
}

// List returns the minions that a query selects and that have one of the verdicts, if any
// are given, and the cursor of the next page if there is one.
func (s Standings) List(ctx context.Context, q job.MinionQuery, verdicts []job.Verdict) ([]api.Standing, string, error) {
	if verdicts != nil {
		return s.listHaving(ctx, q, verdicts)
	}
	minions, next, err := job.Minions(ctx, s.Store, q)
	if err != nil {
		return nil, "", err
	}
	all, err := states.StandingsOf(ctx, s.Store, api.List(minions, func(a job.Activity) string { return a.ID }))
	return s.standingsOf(minions, all), next, err
}

func (s Standings) listHaving(ctx context.Context, q job.MinionQuery, verdicts []job.Verdict) ([]api.Standing, string, error) {
	all, err := states.Standings(ctx, s.Store)
	if err != nil {
		return nil, "", err
	}
	q.Keep = func(a job.Activity) bool { return slices.ContainsFunc(verdicts, s.standingOf(a, all[a.ID]).Has) }
	if !slices.ContainsFunc(verdicts, func(v job.Verdict) bool { return v != job.Failed && v != job.Drifted }) {
		only := q.Only
		q.Only = func(id string) bool {
			return (all[id].Failing != nil || all[id].Drifted != nil) && (only == nil || only(id))
		}
	}
	minions, next, err := job.Minions(ctx, s.Store, q)
	return s.standingsOf(minions, all), next, err
}

func (s Standings) standingsOf(minions []job.Activity, all map[string]states.Standing) []api.Standing {
	return api.List(minions, func(a job.Activity) api.Standing { return s.standingOf(a, all[a.ID]) })
}

// Diagnose returns one minion's standing in full.
func (s Standings) Diagnose(ctx context.Context, minion string) (api.Diagnosis, error) {
	a, err := job.ActivityOf(ctx, s.Store, minion)
	if err != nil {
		return api.Diagnosis{}, err
	}
	d, err := states.Diagnose(ctx, s.Store, minion)
	regressionOf := func(r states.Regression) api.Regression {
		return api.Regression{StateFinding: findingOf(r.Finding), LastPassed: RefOf(r.LastPassed), FirstFailed: RefOf(r.FirstFailed)}
	}
	return api.Diagnosis{Standing: s.standingOf(a, d.Standing), Failing: api.List(d.Failing, regressionOf), Drifted: api.List(d.Drifted, findingOf)}, err
}

// Causes groups the minions that a query selects by what is failing on them.
func (s Standings) Causes(ctx context.Context, q job.MinionQuery) ([]states.Cause, error) {
	failing, _, err := s.List(ctx, q, []job.Verdict{job.Failed})
	if err != nil {
		return nil, err
	}
	return states.Causes(ctx, s.Store, api.List(failing, func(m api.Standing) string { return m.ID }))
}

// InService returns the test of the minions that match a glob, if one is given, and are not retired.
func InService(ctx context.Context, store *projections.Store, glob string) (func(id string) bool, error) {
	retired, _, err := job.Minions(ctx, store, job.MinionQuery{Retired: true})
	matches := input.Glob(glob)
	return func(id string) bool {
		_, gone := slices.BinarySearchFunc(retired, id, func(a job.Activity, id string) int { return strings.Compare(a.ID, id) })
		return !gone && (glob == "" || matches(id))
	}, err
}

// Totals counts the jobs and the minions.
func (s Standings) Totals(ctx context.Context) (api.Totals, error) {
	minions, _, err := s.List(ctx, job.MinionQuery{}, nil)
	if err != nil {
		return api.Totals{}, err
	}
	jobs, err := job.CountAll(ctx, s.Store)
	t := api.Totals{Jobs: jobs.Jobs, Verdicts: map[job.Verdict]int(jobs.Verdicts), Minions: len(minions), SilentAfter: s.SilentAfter.Seconds()}
	for verdict, n := range map[job.Verdict]*int{job.Failed: &t.Failing, job.Drifted: &t.Drifted, job.Missing: &t.Missing, result.Silent: &t.Silent} {
		for _, m := range minions {
			if m.Has(verdict) {
				*n++
			}
		}
	}
	return t, err
}

func (s Standings) silent(since time.Time) bool {
	return !since.IsZero() && since.Before(s.Now.Add(-s.SilentAfter))
}

func (s Standings) standingOf(a job.Activity, st states.Standing) api.Standing {
	doc := api.Standing{
		ID: a.ID, FailingStates: total(st.Failing), DriftedStates: total(st.Drifted), Missing: a.Missed != nil, Silent: s.silent(a.Unheard),
		Retired: api.TimeOf(a.Retired), Runs: api.List(a.Runs, runOf),
	}
	if !a.Seen.IsZero() {
		doc.LastSeen = new(api.TimeOf(a.Seen))
	}
	if a.LastRun != nil {
		doc.LastRun = new(runOf(*a.LastRun))
	}
	latest := s.judge(a.ID, st, cmp.Or(a.Missed, a.LastRun), doc.Silent && !a.Seen.IsZero())
	doc.Verdict, doc.Reason, doc.JID = latest.Verdict, cmp.Or(latest.Reason, "no state run yet"), latest.JID
	return doc
}

// judge is the rule for how a minion stands. Run is the job that would decide if no earlier
// one had left anything behind, or nil.
func (s Standings) judge(minion string, st states.Standing, run *job.Run, silent bool) api.Latest {
	var latest api.Latest
	if run != nil {
		latest = api.Latest{Verdict: run.Verdict, Reason: run.Reason, JID: run.JID, Time: api.TimeOf(run.Time)}
	}
	switch {
	case st.Failing != nil:
		return describe(minion, job.Failed, st.Failing)
	case api.Failing(latest.Verdict) && !run.OfStates:
	case st.Drifted != nil:
		return describe(minion, job.Drifted, st.Drifted)
	case silent:
		latest.Verdict, latest.Reason = result.Silent, "no answer in "+input.FormatDuration(s.SilentAfter)
	case api.Failing(latest.Verdict) || latest.Verdict == job.Drifted: // nothing is left of that
		latest = api.Latest{Verdict: job.OK, Reason: "no state is failing"}
	}
	return latest
}

func describe(minion string, verdict job.Verdict, tallies []states.Tally) api.Latest {
	first, n := tallies[0], total(tallies)
	tool, what := result.Ansible, map[job.Verdict]string{job.Failed: "failing", job.Drifted: "would change"}[verdict]
	if slices.ContainsFunc(tallies, func(t states.Tally) bool { return t.Tasks < t.Count }) {
		tool = result.Salt
	}
	reason := fmt.Sprintf("%s %s: %s", english.Plural(n, tool.State(), ""), what, first.State)
	if first.State == "" {
		reason = strings.ReplaceAll(first.Message, "<minion>", minion)
	}
	return api.Latest{Verdict: verdict, Reason: reason, JID: first.Run.JID, Time: api.TimeOf(first.Run.Time)}
}

func total(tallies []states.Tally) (n int) {
	for _, t := range tallies {
		n += t.Count
	}
	return n
}

// OutcomeOf returns the document of an outcome.
func OutcomeOf(o job.Outcome) api.Outcome {
	doc := api.Outcome{Verdict: o.Verdict, Reason: o.Reason, Gap: o.Gap}
	if n := o.States; n != nil {
		doc.States = &api.States{Total: n.Total, Failed: n.Failed, Changed: n.Changed, Drifted: n.Drifted, Millis: float64(n.Duration) / float64(time.Millisecond)}
	}
	return doc
}

func runOf(r job.Run) api.Run {
	return api.Run{JID: r.JID, Time: api.TimeOf(r.Time), Outcome: OutcomeOf(r.Outcome)}
}

// RefOf returns the document of a run that is referred to, or nil for none.
func RefOf(r states.RunRef) *api.Run {
	if r.JID == "" {
		return nil
	}
	return &api.Run{JID: r.JID, Time: api.TimeOf(r.Time), Revision: api.RevisionOf(r.Revision)}
}

func findingOf(f states.Finding) api.StateFinding {
	return api.StateFinding{State: f.State, Function: f.Function, Name: f.Name, SLS: f.Source, Playbook: f.Playbook, Message: f.Message, Run: RefOf(f.Run)}
}
