package job

import (
	"context"
	"iter"

	"jobledger/internal/rowkey"
	"jobledger/ledger"
	"jobledger/projections"
)

// A Query selects jobs.
type Query struct {
	projections.Page
}

// List returns jobs by their time, newest first, and the cursor of the next
// page if there is one.
func List(ctx context.Context, store *projections.Store, q Query) ([]Summary, string, error) {
	return projections.List(ctx, store, View, q.Page, func(rows *projections.Rows, cursor string) iter.Seq2[string, Summary] {
		return func(yield func(string, Summary) bool) {
			for key := range rows.Descend(byTime, cursor) {
				if s, _, _ := summaryOf(rows, key[rowkey.Width:]); !yield(key, s) {
					return
				}
			}
		}
	})
}

// MinionIDs returns the sorted ids of all minions that were expected or have
// returned, and the cursor of the next page if there is one.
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

// after returns the least key that is greater than key.
func after(key string) string { return key + "\x00" }
