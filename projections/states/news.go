package states

import (
	"context"
	"slices"

	"jobledger/internal/result"
	"jobledger/projections"
)

// A Return names one minion's return to a job.
type Return struct{ Minion, JID string }

// A FailureRef finds a failure in its run, even after a redaction has changed its words.
type FailureRef struct {
	Return
	// Place is that of the state in the run.
	Place int
}

// A Failure is one state's, or one whole run's, on one minion.
type Failure struct {
	result.Cause
	FailureRef
	Source string
	// Blocked is true if it is only another's fault, and so no cause.
	Blocked bool
	// New is true in [News] if its state did not have that cause when it last ran on that minion.
	New bool
}

func failureOf(ret Return, f result.Finding) Failure {
	return Failure{Cause: f.Cause(ret.Minion), FailureRef: FailureRef{ret, f.Place}, Source: f.Source}
}

// Failures returns all that stand, in the order of their minions.
func Failures(ctx context.Context, store *projections.Store) (all []Failure, err error) {
	err = store.Read(ctx, View, func(rows *projections.Rows) {
		all = nil
		for minion := range rows.Ascend(findings, "") {
			row := rowAt[findingsRow](rows, findings+minion)
			othersToBlame := slices.ContainsFunc(row.Failing, func(f finding) bool { return !f.Blocked })
			for _, f := range row.Failing {
				failure := failureOf(Return{minion, refAt(f.At).JID}, f.Finding)
				failure.Blocked = f.Blocked && othersToBlame
				all = append(all, failure)
			}
		}
	})
	return all, err
}

// News is what went wrong in a run.
type News struct {
	Run RunRef
	// Failures has none that is Blocked.
	Failures []Failure
	// Corrections are its corrective changes, without their diffs.
	Corrections []Change
}

// NewsOf returns the news of those returns that have any.
func NewsOf(ctx context.Context, store *projections.Store, all []Return) (found map[Return]News, err error) {
	err = store.Read(ctx, View, func(rows *projections.Rows) {
		found = map[Return]News{}
		r := newTracer(rows)
		for _, ret := range all {
			if news := r.news(ret); news.Failures != nil || news.Corrections != nil {
				found[ret] = news
			}
		}
	})
	return found, err
}

// find returns the run of a return and its position, which is empty if there is none.
func (r *reader) find(ret Return) (at string, run runRow) {
	var row returnRow
	if r.rows.Get(returnsOf(ret.JID)+ret.Minion, &row) {
		at = row.position(ret.JID)
		run = r.run(ret.Minion, at)
	}
	return at, run
}

func (r *reader) failuresOf(run runRow) (all []finding) {
	for _, p := range run.Parts {
		for _, f := range r.report(p.Report).Failures {
			all = append(all, finding{Finding: f})
		}
	}
	return all
}

func (r *tracer) news(ret Return) (news News) {
	at, run := r.find(ret)
	if at == "" {
		return news
	}
	for _, f := range toBlame(r.failuresOf(run)) {
		failure := failureOf(ret, f.Finding)
		failure.New = r.streak(ret.Minion, f.Finding, at, 1) == ""
		news.Failures = append(news.Failures, failure)
	}
	position := changesAt(at, run)
	row := r.changesIn(position)
	for _, c := range row.Changes {
		if c.Intent == Corrective {
			c.Changes = ""
			news.Corrections = append(news.Corrections, r.change(position, row, c))
		}
	}
	news.Run = r.ref(ret.Minion, at)
	return news
}

// A Sequel is what has become of a failure.
type Sequel struct {
	// Causes has its cause as that is spelt now. It is empty if the run has been removed.
	Causes []result.Cause
	// Latest is the last run of its minion.
	Latest RunRef
}

// SequelOf returns that of a failure.
func SequelOf(ctx context.Context, store *projections.Store, ref FailureRef) (s Sequel, err error) {
	err = store.Read(ctx, View, func(rows *projections.Rows) {
		standing := rowAt[standingRow](rows, standings+ref.Minion)
		r := newTracer(rows)
		s = Sequel{Latest: r.ref(ref.Minion, standing.Last)}
		_, run := r.find(ref.Return)
		for _, f := range r.failuresOf(run) {
			if f.Place == ref.Place {
				s.Causes = append(s.Causes, f.Cause(ref.Minion))
			}
		}
	})
	return s, err
}
