package job

import (
	"context"
	"iter"

	"jobledger/internal/storage/rows/rowkey"
	"jobledger/projections"
)

// A Part is one minion's part in one job of its history.
type Part struct {
	Job Summary
	Outcome
	Late bool
}

// History returns the jobs that [List] would for a query that names a minion by
// its id, each with that minion's outcome.
func History(ctx context.Context, store *projections.Store, q Query) ([]Part, string, error) {
	q.exact = true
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
