package job

import (
	"context"
	"slices"
	"strings"
	"time"

	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/result"
	"jobledger/internal/storage/rows/rowkey"
	"jobledger/projections"
)

// This file answers the queries that see only some minions ([projections.Seeing]). For those, a job
// exists if one of them is part of it, and has no other minions. A master is none of them.

// narrowed returns the rows of such a query, and else nil.
func narrowed(from any) *projections.Rows {
	if rows, ok := from.(*projections.Rows); ok && rows.Only() != nil {
		return rows
	}
	return nil
}

func (p presence) seenBy(only func(string) bool, minion string) bool {
	return only == nil || p.Real && only(minion)
}

// countsSeen counts the minions of a job that a query sees.
func countsSeen(rows *projections.Rows, jid string) counts {
	return projections.Memo(rows, jid, func() (n counts) {
		for id := range rows.Ascend(pairKey(parts, jid, ""), "") {
			if !rows.Sees(id) {
				continue
			} else if part := partOf(rows, jid, id); part.Real {
				n.add(part.Verdict, 1)
			}
		}
		return n
	})
}

// within returns a summary with other counts, or false and only its JID if those are none.
func (s Summary) within(n counts) (Summary, bool) {
	if n == (counts{}) {
		return Summary{JID: s.JID}, false
	}
	s.Counts, s.Status = n.public(), n.status()
	return s, true
}

// seen seeks among the jobs that a query sees. The index has statuses only for all minions together.
func (q Query) seen(rows *projections.Rows) seeker {
	ids := []string{q.Minion}
	if !q.exact {
		ids = nil
		for id := range rows.Ascend(minions, "") {
			if rows.Sees(id) {
				ids = append(ids, id)
			}
		}
	}
	return filtered(mayHave(rows, ids, q.verdicts()), func(jid string) bool {
		n := countsSeen(rows, jid)
		wanted := func(t term) bool { return slices.Contains(q.Statuses, Status(t.value)) }
		return n != (counts{}) && (q.Minion != "" || len(q.Statuses) == 0 || slices.ContainsFunc(n.terms(), wanted))
	})
}

// seesTarget reports whether a target names no minion that a query does not see.
func seesTarget(rows *projections.Rows, target string) bool {
	return rows == nil || msgpack.Is(result.TargetFor(msgpack.FromText(target), rows.Only()), target) && !strings.Contains(target, result.Hidden)
}

// countSeen adds up the jobs that a query sees, one by one.
func countSeen(ctx context.Context, rows *projections.Rows, q Query, add func(time.Time, jobRow)) {
	for at := range q.search(rows, "") {
		if ctx.Err() != nil {
			return
		}
		n := rowAt[jobRow](rows, jobRows+at[rowkey.Width:])
		n.Counts = countsSeen(rows, at[rowkey.Width:])
		add(rowkey.ParseTime(at), n)
	}
}
