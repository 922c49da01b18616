package job

import (
	"cmp"
	"context"
	"slices"
	"time"

	"jobledger/internal/result"
	"jobledger/internal/storage/rows/rowcodec"
	"jobledger/projections"
)

// Totals counts all that the view holds, probes and look-ups included.
type Totals struct {
	Jobs map[Status]int
	// Verdicts counts each minion once for each of its jobs.
	Verdicts Counts
}

type totalsRow struct {
	Jobs     [len(result.Statuses)]int
	Verdicts counts
}

func (t *totalsRow) Fields(c *rowcodec.Coder) {
	for i := range t.Jobs {
		rowcodec.Int(c, &t.Jobs[i])
	}
	t.Verdicts.Fields(c)
}

// add adds a job, or with -1 takes it away. A slice is counted in its batch.
func (t *totalsRow) add(n jobRow, sign int) {
	if n.Slice {
		return
	} else if n.Known {
		t.Jobs[slices.Index(result.Statuses[:], n.Counts.status())] += sign
	}
	for i, count := range n.Counts {
		t.Verdicts[i] += sign * count
	}
}

func (t *totalsRow) jobs() map[Status]int { return nonzero(result.Statuses[:], t.Jobs[:]) }

// updateTotals replaces one job's part in the totals, and in those of its minute.
func updateTotals(rows *projections.Rows, before, after jobRow) {
	recount(rows, totals, before, after)
	if from, to := minuteKey(before), minuteKey(after); from == to {
		recount(rows, to, before, after)
	} else {
		recount(rows, from, before, jobRow{})
		recount(rows, to, jobRow{}, after)
	}
}

func recount(rows *projections.Rows, key string, before, after jobRow) {
	if key == "" {
		return
	}
	t := rowAt[totalsRow](rows, key)
	t.add(before, -1)
	t.add(after, 1)
	if t == (totalsRow{}) {
		rows.Delete(key)
	} else {
		rows.Put(key, &t)
	}
}

// CountAll returns the totals.
func CountAll(ctx context.Context, store *projections.Store) (c Totals, err error) {
	err = store.Read(ctx, View, func(rows *projections.Rows) {
		var t totalsRow
		if rows.Only() == nil {
			rows.Get(totals, &t)
		} else {
			countSeen(ctx, rows, Query{Lookups: true}, func(_ time.Time, n jobRow) { t.add(n, 1) })
		}
		c = Totals{Jobs: t.jobs(), Verdicts: t.Verdicts.public()}
	})
	return c, cmp.Or(err, ctx.Err())
}
