package job

import (
	"context"
	"iter"
	"slices"
	"strings"
	"time"

	"jobledger/internal/encoding/input"
	"jobledger/internal/result"
	"jobledger/internal/storage/rows/rowindex"
	"jobledger/internal/storage/rows/rowkey"
	"jobledger/projections"
)

// A Query selects the jobs that pass all of its filters. Each is answered from
// an index.
type Query struct {
	projections.Page
	// Fun and Target are globs over the text of each function and target.
	Fun, Target string
	User        string
	Source      Source
	// Minion is one that was expected or returned, whatever the target said. It is
	// a glob, unless it is a minion's id.
	Minion string
	// Tenures, unless it is nil, selects the jobs of which a minion was part
	// during one of its own.
	Tenures []Tenure
	// Statuses selects the jobs with any of them. With Minion, it goes by how the job went there.
	Statuses []Status
	// Metadata holds "key=value", or a key alone for any value. Nested keys
	// are joined by dots.
	Metadata []string
	// Since and Until select Since <= Time < Until.
	Since, Until time.Time
	// Lookups includes find_job probes and the runners that read jobs.
	Lookups bool

	exact bool // Minion is no glob
}

// A Tenure is a minion and a time, From <= Time < Until. A zero Until is no end.
type Tenure struct {
	Minion      string
	From, Until time.Time
}

// List returns jobs by their time, newest first, and the cursor of the next
// page if there is one.
func List(ctx context.Context, store *projections.Store, q Query) ([]Summary, string, error) {
	return projections.List(ctx, store, View, q.Page, func(rows *projections.Rows, cursor string) iter.Seq2[string, Summary] {
		return func(yield func(string, Summary) bool) {
			for at := range q.search(rows, cursor) {
				if s, _, _ := summaryOf(rows, at[rowkey.Width:]); !yield(at, s) {
					return
				}
			}
		}
	})
}

// Summarize returns the summary of one job, or [jobledger/internal/errs.ErrNotFound].
func Summarize(ctx context.Context, store *projections.Store, jid string) (s Summary, err error) {
	var found bool
	err = store.Read(ctx, View, func(rows *projections.Rows) { s, _, found = summaryOf(rows, jid) })
	if err == nil && !found {
		err = notFound("job", jid)
	}
	return s, err
}

// search yields the positions of the selected jobs below a cursor, descending.
func (q Query) search(rows scanner, below string) iter.Seq[string] {
	class := workJob
	if q.Lookups {
		class = anyJob
	}
	seekers, some := []seeker{anyOf(rows, class)}, narrowed(rows)
	if some != nil {
		seekers = append(seekers, q.seen(some))
	}
	require := func(terms ...term) { seekers = append(seekers, anyOf(rows, terms...)) }
	if q.User != "" {
		require(term{byUser, q.User})
	}
	if q.Source == result.Salt {
		seekers[0] = filtered(seekers[0], func(jid string) bool {
			var h head
			return rows.Get(heads+jid, &h) && h.Tool == ""
		})
	} else if q.Source != "" {
		require(term{byTool, string(q.Source)})
	}
	for _, t := range []term{{byFun, q.Fun}, {byTarget, q.Target}} {
		if t.value != "" {
			found := matching(rows, t.field, input.GlobPrefix(t.value), input.Glob(t.value))
			require(slices.DeleteFunc(found, func(t term) bool { return t.field == byTarget && !seesTarget(some, t.value) })...)
		}
	}
	for _, pair := range q.Metadata {
		if strings.Contains(pair, "=") {
			require(term{byMetadata, pair})
		} else {
			require(matching(rows, byMetadata, pair, func(value string) bool { return strings.IndexAny(value[len(pair):], "=.") == 0 })...)
		}
	}
	if q.Tenures != nil {
		seekers = append(seekers, during(rows, slices.DeleteFunc(slices.Clone(q.Tenures), func(t Tenure) bool { return some != nil && !some.Sees(t.Minion) })))
	}
	if q.Minion != "" {
		seekers = append(seekers, q.onMinions(rows))
	} else if len(q.Statuses) > 0 && some == nil {
		var wanted []term
		for _, status := range q.Statuses {
			wanted = append(wanted, term{byStatus, string(status)})
		}
		require(wanted...)
	}

	var floor string
	if !q.Since.IsZero() {
		floor = rowkey.Time(q.Since)
	}
	if until := rowkey.Time(q.Until); !q.Until.IsZero() && (below == "" || until < below) {
		below = until
	}
	return rowindex.AllOf(seekers, below, floor)
}

// verdictsOf holds what each status means on one minion.
var verdictsOf = map[Status][]Verdict{
	StatusRunning: {Pending}, StatusFailed: {Failed}, StatusIncomplete: {Missing},
	StatusOK: {OK, Changed, Drifted}, StatusChanged: {Changed}, StatusDrifted: {Drifted},
}

func (q Query) verdicts() (wanted []Verdict) {
	for _, status := range q.Statuses {
		wanted = append(wanted, verdictsOf[status]...)
	}
	return wanted
}

// mayHave seeks among the jobs in which one of some minions has one of some verdicts, or any if there
// are none. [Pending] and [OK] have no index by minion, so they bring in other jobs of those minions too.
func mayHave(rows scanner, ids []string, verdicts []Verdict) seeker {
	var all, indexed []term
	for _, id := range ids {
		all = append(all, term{byMinion, id})
		for _, v := range verdicts {
			if v != Pending {
				indexed = append(indexed, verdictTerm(v, id))
			}
		}
	}
	switch {
	case verdicts == nil || slices.Contains(verdicts, OK):
		return anyOf(rows, all...)
	case slices.Contains(verdicts, Pending):
		return rowindex.Both(anyOf(rows, append(indexed, term{byStatus, string(StatusRunning)})...), anyOf(rows, all...))
	}
	return anyOf(rows, indexed...)
}

// onMinions seeks among the jobs of the query's minions, with its statuses.
func (q Query) onMinions(rows scanner) seeker {
	ids, prefix, matches := []string{q.Minion}, input.GlobPrefix(q.Minion), input.Glob(q.Minion)
	if !q.exact && prefix != q.Minion && !rows.Get(minions+q.Minion, nil) {
		for rest := range rows.Ascend(minions+prefix, "") {
			if matches(prefix + rest) {
				ids = append(ids, prefix+rest)
			}
		}
	}
	if some := narrowed(rows); some != nil {
		glob := matches
		matches = func(id string) bool { return glob(id) && some.Sees(id) }
		ids = slices.DeleteFunc(ids, func(id string) bool { return !some.Sees(id) })
	}
	wanted := q.verdicts()
	if !slices.Contains(wanted, Pending) && !slices.Contains(wanted, OK) {
		return mayHave(rows, ids, wanted)
	}
	return filtered(mayHave(rows, ids, wanted), func(jid string) bool {
		has := func(id string) bool {
			var part partRow
			return rows.Get(pairKey(parts, jid, id), &part) && slices.Contains(wanted, part.Verdict)
		}
		if len(ids) <= 1 {
			return slices.ContainsFunc(ids, has)
		}
		for rest := range rows.Ascend(pairKey(parts, jid, prefix), "") {
			if matches(prefix+rest) && has(prefix+rest) {
				return true
			}
		}
		return false
	})
}

// matching returns the terms of a field whose values have a prefix and pass a test.
func matching(rows scanner, field, prefix string, test func(string) bool) (found []term) {
	for rest := range rows.Ascend(values+field+prefix, "") {
		if test(prefix + rest) {
			found = append(found, term{field, prefix + rest})
		}
	}
	return found
}
