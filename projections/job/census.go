package job

import (
	"context"
	"time"

	"jobledger/internal/pack"
	"jobledger/projections"
)

// A Census counts all that the view holds, probes and look-ups included.
type Census struct {
	Jobs map[Status]int
	// Verdicts counts each minion once for each of its jobs.
	Verdicts Counts
	// Of the Minions, those are Failing whose latest state run failed.
	Minions, Failing, Silent int
}

type totalsRow struct {
	Jobs     pack.Sorted[Status, int]
	Verdicts pack.Sorted[Verdict, int]
}

// total replaces one job's part in the totals, and in those of its minute.
func total(rows *projections.Rows, before, after tally) {
	recount(rows, totals, before, after)
	if from, to := minuteKey(before), minuteKey(after); from == to {
		recount(rows, to, before, after)
	} else {
		recount(rows, from, before, tally{})
		recount(rows, to, tally{}, after)
	}
}

func recount(rows *projections.Rows, key string, before, after tally) {
	if key == "" {
		return
	}
	t := totalsRow{map[Status]int{}, map[Verdict]int{}}
	rows.Get(key, &t)
	for sign, n := range map[int]tally{-1: before, 1: after} {
		if n.Known {
			add(t.Jobs, n.Counts.Status(), sign)
		}
		for verdict, count := range n.Counts {
			add(t.Verdicts, verdict, sign*count)
		}
	}
	if len(t.Jobs)+len(t.Verdicts) == 0 {
		rows.Delete(key)
	} else {
		rows.Put(key, t)
	}
}

// add keeps no zero, so that equal counts are equal rows.
func add[K ~string](counts pack.Sorted[K, int], key K, n int) {
	if counts[key] += n; counts[key] == 0 {
		delete(counts, key)
	}
}

// Count takes a census, in which a minion is silent unless it has answered since a
// time. It costs as much as there are minions.
func Count(ctx context.Context, store *projections.Store, silentSince time.Time) (c Census, err error) {
	err = store.Read(ctx, View, func(rows *projections.Rows) {
		var t totalsRow
		rows.Get(totals, &t)
		c = Census{Jobs: t.Jobs, Verdicts: Counts(t.Verdicts)}
		for _, h := range (MinionQuery{}).search(rows, "") {
			if c.Minions++; h.Seen.Before(silentSince) {
				c.Silent++
			}
			if h.LastRun != nil && h.LastRun.Verdict == Failed {
				c.Failing++
			}
		}
	})
	return c, err
}
