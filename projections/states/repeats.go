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
					if r.hasChanges(at, run) || !r.passedNext(minion, at) || !r.repeats(minion, r.entry(at, run, i)) {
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
	for e := range r.history(minion, own.at) {
		was := e.report
		if !allWell(was) || !allWell(is) || e.revision != own.revision || left == 0 {
			return false
		} else if was.Call == is.Call && was.Test == is.Test {
			ranOnlyNow := func(mark string) bool { return !slices.Contains(is.Idle, mark) }
			return was.Skeleton == is.Skeleton && was.Given == is.Given && was.Complete == is.Complete && !slices.ContainsFunc(was.Idle, ranOnlyNow)
		}
		left--
	}
	return false
}

func allWell(r *result.Report) bool { return !hasFindings(r) && r.Skipped == nil }

// passedNext is false of a minion's last run, and of the last before a failure.
func (r *reader) passedNext(minion, at string) bool {
	for next := range r.rows.Ascend(runsOf(minion), at+"\x00") {
		return r.failuresOf(r.run(minion, next)) == nil
	}
	return false
}
