package job

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"time"

	"jobledger/internal/rowkey"
	"jobledger/internal/states"
	"jobledger/ledger"
	"jobledger/projections"
)

// A Run is one minion's state run.
type Run struct {
	JID  string
	Time time.Time // of the return
	Outcome
}

// A Health is how one minion stands across all jobs.
type Health struct {
	ID string
	// Seen is when its latest return occurred, or zero if it never answered.
	Seen time.Time
	// LastRun is its latest state run, or nil.
	LastRun *Run
}

// A MinionQuery selects the minions that pass all of its filters.
type MinionQuery struct {
	projections.Page
	// Verdicts selects those whose latest state run has any of them.
	Verdicts []Verdict
	// SilentSince selects those that have not been seen since then, or ever.
	SilentSince time.Time
}

func (r minionRow) health(id string) Health {
	if r.Run != nil {
		r.Run.Time = r.Run.Time.UTC()
	}
	return Health{ID: id, Seen: r.Seen.UTC(), LastRun: r.Run}
}

func (q MinionQuery) search(rows *projections.Rows, cursor string) iter.Seq2[string, Health] {
	return func(yield func(string, Health) bool) {
		for id := range rows.Ascend(minions, after(cursor)) {
			var row minionRow
			rows.Get(minions+id, &row)
			selected := row.Real && (q.SilentSince.IsZero() || row.Seen.Before(q.SilentSince)) &&
				(len(q.Verdicts) == 0 || row.Run != nil && slices.Contains(q.Verdicts, row.Run.Verdict))
			if selected && !yield(id, row.health(id)) {
				return
			}
		}
	}
}

// Minions returns minions in the order of their ids, and the cursor of the
// next page if there is one.
func Minions(ctx context.Context, store *projections.Store, q MinionQuery) ([]Health, string, error) {
	return projections.List(ctx, store, View, q.Page, q.search)
}

// A Failure is a state that failed, or with no State a run that failed whole.
// In Message, the minion's own id reads "<minion>".
type Failure struct {
	State, Function, Name, Message string
}

func (f failure) public() Failure {
	id, function, name := states.Split(f.Key)
	return Failure{State: id, Function: function, Name: name, Message: f.Message}
}

// A Cause is a failure, and the minions whose latest state run has it.
type Cause struct {
	State, Function, Message string
	Minions                  []string
}

// Causes groups the selected minions by what failed in their latest state run,
// the widest cause first. A state that failed only because another did is no
// cause. The query's page is ignored.
func Causes(ctx context.Context, store *projections.Store, q MinionQuery) (causes []Cause, err error) {
	q.Verdicts = []Verdict{Failed}
	err = store.Read(ctx, View, func(rows *projections.Rows) {
		causes = nil
		known := map[Failure]int{}
		for id, h := range q.search(rows, "") {
			failures := lastRunOf(rows, h).Failures
			if slices.ContainsFunc(failures, func(f failure) bool { return !f.Blocked }) {
				failures = slices.DeleteFunc(failures, func(f failure) bool { return f.Blocked })
			}
			for _, f := range failures {
				key := f.public()
				key.Name = "" // it often holds the minion's id
				i, ok := known[key]
				if !ok {
					i, known[key] = len(causes), len(causes)
					causes = append(causes, Cause{State: key.State, Function: key.Function, Message: key.Message})
				}
				if c := &causes[i]; len(c.Minions) == 0 || c.Minions[len(c.Minions)-1] != id {
					c.Minions = append(c.Minions, id)
				}
			}
		}
	})
	slices.SortStableFunc(causes, func(a, b Cause) int { return cmp.Compare(len(b.Minions), len(a.Minions)) })
	return causes, err
}

func lastRunOf(rows *projections.Rows, h Health) (row runRow) {
	if h.LastRun != nil {
		rows.Get(runs+rowkey.Part(h.ID)+position(h.LastRun.Time, h.LastRun.JID), &row)
	}
	return row
}

// MinionIDs returns the sorted ids of all that were expected or have returned,
// masters included, and the cursor of the next page if there is one.
func MinionIDs(ctx context.Context, store *projections.Store, page projections.Page) ([]string, string, error) {
	return projections.List(ctx, store, View, page, func(rows *projections.Rows, cursor string) iter.Seq2[string, string] {
		return func(yield func(string, string) bool) {
			for id := range rows.Ascend(minions, after(cursor)) {
				if !yield(id, id) {
					return
				}
			}
		}
	})
}

// Latest returns each minion's latest return of a function, in the order of
// their ids, and the cursor of the next page if there is one.
func Latest(ctx context.Context, log *ledger.Log, store *projections.Store, fun string, page projections.Page) ([]ledger.Event, string, error) {
	prefix := latests + rowkey.Part(fun)
	found, next, err := projections.List(ctx, store, View, page, func(rows *projections.Rows, cursor string) iter.Seq2[string, latest] {
		return func(yield func(string, latest) bool) {
			for id := range rows.Ascend(prefix, after(cursor)) {
				var l latest
				if rows.Get(prefix+id, &l); !yield(id, l) {
					return
				}
			}
		}
	})
	events := make([]ledger.Event, len(found))
	for i := 0; i < len(found) && err == nil; i++ {
		events[i], err = log.Event(ctx, found[i].Seq)
	}
	if err != nil {
		return nil, "", err
	}
	return events, next, nil
}
