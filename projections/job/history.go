package job

import (
	"context"
	"iter"
	"slices"
	"time"

	"jobledger/internal/result"
	"jobledger/internal/storage/rows/rowkey"
	"jobledger/projections"
)

// A Part is one minion's part in one job of its history.
type Part struct {
	Job Summary
	Outcome
	Late bool
}

// History returns the jobs that [List] would for a query that names a minion,
// each with that minion's outcome.
func History(ctx context.Context, store *projections.Store, q Query) ([]Part, string, error) {
	return projections.List(ctx, store, View, q.Page, func(rows *projections.Rows, cursor string) iter.Seq2[string, Part] {
		return func(yield func(string, Part) bool) {
			for at := range q.search(rows, cursor) {
				summary, _, _ := summaryOf(rows, at[rowkey.Width:])
				s := partOf(rows, summary.JID, q.Minion)
				if !yield(at, Part{Job: summary, Outcome: outcomeIn(rows, summary.JID, q.Minion, s), Late: s.Late}) {
					return
				}
			}
		}
	})
}

// A RunRef names a state run. The zero value is none.
type RunRef struct {
	JID  string
	Time time.Time
}

// A Regression is a failure in a minion's latest state run, and when it began.
// Runs that left the state out, or would only have changed it, count for nothing.
type Regression struct {
	Failure
	// LastPassed is the last run in which it passed, if there was one.
	LastPassed RunRef
	// FirstFailed is the first run after that in which it failed.
	FirstFailed RunRef
}

const diagnosedRuns = 48

// Diagnose returns how one minion stands, and what is failing on it. It fails
// with [jobledger/internal/errs.ErrNotFound] if no job ever named the minion.
func Diagnose(ctx context.Context, store *projections.Store, minion string) (h Standing, failing []Regression, err error) {
	var found bool
	err = store.Read(ctx, View, func(rows *projections.Rows) {
		var last runRow
		row := rowAt[minionRow](rows, minions+minion)
		h, last = row.standing(rows, minion)
		h.Runs = latestRuns(rows, minion, diagnosedRuns)
		found, failing = row.Jobs > 0, trace(rows, minion, last.Failures)
	})
	if err == nil && !found {
		err = notFound("minion", minion)
	}
	return h, failing, err
}

// trace walks back through a minion's runs until each failure has last passed.
func trace(rows *projections.Rows, minion string, failures []result.Failure) []Regression {
	traced := make([]Regression, len(failures))
	for i, f := range failures {
		traced[i].Failure = Failure{State: f.State, Function: f.Function, Name: f.Name, Message: f.Message}
	}
	left := len(failures)
	for run, row := range runsOf(rows, minion, "") {
		if left == 0 {
			break
		}
		for i, f := range failures {
			switch ref := (RunRef{run.JID, run.Time}); {
			case traced[i].LastPassed.JID != "":
			case row.has(f):
				traced[i].FirstFailed = ref
			case row.clears(f):
				traced[i].LastPassed = ref
				left--
			}
		}
	}
	return traced
}

// failedBefore reports whether a minion was left with a failure at a time.
func failedBefore(rows *projections.Rows, minion string, f result.Failure, at time.Time) bool {
	for _, row := range runsOf(rows, minion, rowkey.Time(at)) {
		if row.has(f) || row.clears(f) {
			return row.has(f)
		}
	}
	return false
}

func (r runRow) has(f result.Failure) bool {
	return slices.ContainsFunc(r.Failures, func(own result.Failure) bool { return own.Mark == f.Mark })
}

func (r runRow) clears(f result.Failure) bool {
	return f.Mark == "" && len(r.Failures) == 0 || r.passed(f.Mark)
}
