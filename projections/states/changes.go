package states

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"time"

	"jobledger/internal/budget"
	"jobledger/internal/encoding/input"
	"jobledger/internal/result"
	"jobledger/internal/storage/rows/rowindex"
	"jobledger/internal/storage/rows/rowkey"
	"jobledger/ledger"
	"jobledger/projections"
)

// A Change is what one state really changed in one run.
type Change struct {
	result.StateName
	Run                          RunRef
	Minion, User, Schedule, Name string
	// Subjects are the files or packages that it changed, where the state handles several.
	Subjects []string
	// Changes is nil if the log has lost it.
	Changes ledger.Value
	// Failed is true if the state failed nevertheless.
	Failed bool
	Intent Intent

	seq  uint64
	size int
}

// Size returns the bytes in its Changes.
func (c Change) Size() int { return c.size }

// A ChangeQuery selects the changes that pass all of its filters.
type ChangeQuery struct {
	projections.Page
	// These are globs. Name also matches any of a change's Subjects.
	Name, State, Source, Minion string
	// Since and Until select Since <= Time < Until.
	Since, Until time.Time
	Corrective   bool
}

// Changes returns changes, newest first, and the cursor of the next page if there is one.
func Changes(ctx context.Context, log *ledger.Log, store *projections.Store, q ChangeQuery) ([]Change, string, error) {
	page, next, err := projections.List(ctx, store, View, q.Page, q.search)
	var run result.Run // of the last change that was left to the log
	for i, fetched := 0, uint64(0); i < len(page) && err == nil; i++ {
		c := &page[i]
		if err = budget.Keep(ctx, c.size); err != nil || c.Changes != nil {
			continue
		}
		if c.seq != fetched {
			var e ledger.Event
			e, err = log.Event(ctx, c.seq)
			run, fetched = e.Payload().Judge().Run, c.seq
		}
		for _, s := range run {
			if s.StateName() == c.StateName && result.Clip(s.Name) == c.Name && len(s.Changes) == c.size {
				c.Changes = slices.Clone(s.Changes)
			}
		}
	}
	return page, next, err
}

// A condition is a test of one field's values, all of which have a prefix.
type condition struct {
	field, prefix string
	matches       func(string) bool
}

func (q ChangeQuery) conditions(rows *projections.Rows) (all []condition) {
	for _, t := range []term{{byName, q.Name}, {byState, q.State}, {bySource, q.Source}, {byMinion, q.Minion}} {
		if t.value != "" {
			all = append(all, condition{t.field, input.GlobPrefix(t.value), input.Glob(t.value)})
		}
	}
	if rows.Only() != nil {
		all = append(all, condition{byMinion, "", rows.Only()})
	}
	return all
}

func (q ChangeQuery) search(rows *projections.Rows, below string) iter.Seq2[string, Change] {
	var floor string
	if !q.Since.IsZero() {
		floor = rowkey.Time(q.Since)
	}
	if until := rowkey.Time(q.Until); !q.Until.IsZero() && (below == "" || until < below) {
		below = until
	}
	conditions, r := q.conditions(rows), newReader(rows)
	return func(yield func(string, Change) bool) {
		tried := 0
		for position := range q.candidates(rows, conditions, below, floor, &tried) {
			row := r.changesIn(position)
			tried += len(row.Changes)
			for i, c := range slices.Backward(row.Changes) {
				cursor := position + rowkey.Seq(uint64(i))[rowkey.Width/2:]
				unmet := func(is condition) bool { return !slices.ContainsFunc(row.values(c, is.field), is.matches) }
				if below != "" && cursor >= below || q.Corrective && c.Intent != Corrective || slices.ContainsFunc(conditions, unmet) {
					continue
				} else if !yield(cursor, r.change(position, row, c)) {
					return
				}
			}
		}
	}
}

// scanned is how many changes are tried one by one. That fills a page of anything common, where a glob
// may match more values than the index could join in that time.
const scanned = 2000

// candidates yields the positions of all runs with selected changes, and of some others.
func (q ChangeQuery) candidates(rows *projections.Rows, conditions []condition, below, floor string, tried *int) iter.Seq[string] {
	return func(yield func(string) bool) {
		for below = range rows.Descend(changes, below) {
			if below < floor || !yield(below) {
				return
			}
			if *tried >= scanned && (conditions != nil || q.Corrective) {
				rowindex.AllOf(q.seekers(rows, conditions), below, floor)(yield)
				return
			}
		}
	}
}

func (q ChangeQuery) seekers(rows *projections.Rows, conditions []condition) (all []rowindex.Seeker) {
	if q.Corrective {
		all = append(all, rowindex.AnyOf(rows, []rowindex.Range{{Prefix: corrective.prefix()}}))
	}
	for _, c := range conditions {
		var ranges []rowindex.Range
		for t, value := range termsWith(rows, c.field, c.prefix) {
			if c.matches(value) {
				ranges = append(ranges, rowindex.Range{Prefix: t.prefix()})
			}
		}
		all = append(all, rowindex.AnyOf(rows, ranges))
	}
	return all
}

func (r *reader) change(position string, run changesRow, row changeRow) Change {
	published := rowAt[callRow](r.rows, calls+run.JID)
	c := Change{
		StateName: row.state, Run: RunRef{run.JID, rowkey.ParseTime(position), r.revision(run.Revision)},
		Minion: run.Minion, User: cmp.Or(published.User, run.User), Schedule: run.Schedule, Name: row.Name, Subjects: row.Subjects,
		Failed: row.Failed, Intent: row.Intent, seq: rowkey.ParseSeq(position[rowkey.Width:]), size: row.Size,
	}
	if row.Changes != "" {
		c.Changes = ledger.Value(row.Changes)
	}
	return c
}
