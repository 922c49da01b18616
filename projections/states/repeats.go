package states

import (
	"context"
	"slices"

	"jobledger/internal/result"
	"jobledger/projections"
)

// Repeats returns those of some jobs whose runs say nothing that the runs before them have not said. Without
// them, each standing, each date of a failure and each intent stays as it is.
func Repeats(ctx context.Context, store *projections.Store, jids []string) (repeats []string, err error) {
	err = store.Read(ctx, View, func(rows *projections.Rows) {
		r := newReader(rows)
		repeats = slices.DeleteFunc(slices.Clone(jids), func(jid string) bool {
			for minion := range rows.Ascend(returnsOf(jid), "") {
				at, run := r.find(Return{JID: jid, Minion: minion})
				for i := range run.Parts {
					if own := r.entry(at, run, i); r.hasChanges(at, run) || !r.repeats(minion, own) || !r.passesAgain(minion, own) {
						return true
					}
				}
			}
			return false
		})
	})
	return repeats, err
}

// repeats reports whether the last run of the same call had the same states and revision, and nothing has been wrong since.
func (r *reader) repeats(minion string, own entry) bool {
	left, is := lookBack, own.report
	for e := range r.history(lane{minion, is.Playbook}, own.at) {
		was := e.report
		if !allWell(was) || !allWell(is) || e.revision != own.revision || left == 0 {
			return false
		} else if sameCall(was, is) {
			ranOnlyNow := func(mark string) bool { return !slices.Contains(is.Idle, mark) }
			return was.Skeleton == is.Skeleton && was.Given == is.Given && was.Complete == is.Complete && !slices.ContainsFunc(was.Idle, ranOnlyNow)
		}
		left--
	}
	return false
}

func allWell(r *result.Report) bool { return !hasFindings(r) && r.Skipped == nil }

func sameCall(a, b *result.Report) bool { return a.Call == b.Call && a.Test == b.Test }

// passesAgain reports whether the same call runs again, and nothing fails until then. Otherwise
// this run may be the last in which a state has passed, whatever other runs have followed it.
func (r *reader) passesAgain(minion string, own entry) bool {
	left := lookBack
	for _, next := range r.after(lane{minion, own.report.Playbook}, own.at) {
		if r.failuresOf(next) != nil || left == 0 {
			return false
		} else if slices.ContainsFunc(next.Parts, func(p part) bool { return sameCall(r.report(p.Report), own.report) }) {
			return true
		}
		left--
	}
	return false
}
