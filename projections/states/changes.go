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
	for i := 0; i < len(page) && err == nil; i++ {
		if err = budget.Keep(ctx, page[i].size); err == nil && page[i].size > maxKept {
			err = page[i].fetch(ctx, log)
		}
	}
	return page, next, err
}

func (c *Change) fetch(ctx context.Context, log *ledger.Log) error {
	e, err := log.Event(ctx, c.seq)
	for _, s := range e.Payload().Judge().Run {
		if s.StateName() == c.StateName && result.Clip(s.Name) == c.Name && len(s.Changes) == c.size {
			c.Changes = slices.Clone(s.Changes)
		}
	}
	return err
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
		for position := range q.candidates(rows, conditions, below, floor) {
			var row changeRow
			rows.Get(changes+position, &row)
			unmet := func(c condition) bool { return !slices.ContainsFunc(row.values(c.field), c.matches) }
			if (!q.Corrective || row.Intent == Corrective) && !slices.ContainsFunc(conditions, unmet) && !yield(position, r.change(position, row)) {
				return
			}
		}
	}
}

// scanned is how many changes are tried one by one. That fills a page of anything common, where a glob
// may match more values than the index could join in that time.
const scanned = 2000

// candidates yields the positions of all selected changes, and of some others.
func (q ChangeQuery) candidates(rows *projections.Rows, conditions []condition, below, floor string) iter.Seq[string] {
	return func(yield func(string) bool) {
		left := scanned
		for below = range rows.Descend(changes, below) {
			if below < floor || !yield(below) {
				return
			}
			left--
			if left == 0 && (conditions != nil || q.Corrective) {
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
		for rest := range rows.Ascend(values+c.field+c.prefix, "") {
			if c.matches(c.prefix + rest) {
				ranges = append(ranges, rowindex.Range{Prefix: term{c.field, c.prefix + rest}.prefix()})
			}
		}
		all = append(all, rowindex.AnyOf(rows, ranges))
	}
	return all
}

func (r *reader) change(position string, row changeRow) Change {
	var published callRow
	r.rows.Get(calls+row.JID, &published)
	c := Change{
		StateName: row.StateName, Run: RunRef{row.JID, rowkey.ParseTime(position), r.revision(row.Revision)},
		Minion: row.Minion, User: cmp.Or(published.User, row.User), Schedule: row.Schedule, Name: row.Name, Subjects: row.Subjects,
		Failed: row.Failed, Intent: row.Intent, seq: rowkey.ParseSeq(position[rowkey.Width:]), size: row.Size,
	}
	if row.Changes != "" {
		c.Changes = ledger.Value(row.Changes)
	}
	return c
}
