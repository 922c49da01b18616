package main

import (
	"context"
	"iter"
	"net/url"
)

// printList prints up to the filter's limit of a list's items as JSON, or with
// table. Standard error says so if there are none, or more.
func printList[T any](ctx context.Context, a *app, f *filter, list func(context.Context, url.Values, int) iter.Seq2[T, error], table func([]T), empty string) error {
	items, more, err := collect(list(ctx, f.query, f.oneMore()), f.limit)
	return a.show(items, err, func() {
		if len(items) == 0 && !a.csv {
			a.notef("%s", empty)
			return
		}
		table(items)
		if more {
			a.notef("there are more than %d; --limit 0 lists all", f.limit)
		}
	})
}

// oneMore returns how many items to ask for, to learn whether there are more than the limit.
func (f *filter) oneMore() int { return f.limit + min(f.limit, 1) }

// collect takes up to limit items of a list, and reports whether it has more.
func collect[T any](list iter.Seq2[T, error], limit int) (items []T, more bool, err error) {
	items = []T{}
	for item, err := range list {
		if err != nil || limit > 0 && len(items) == limit {
			return items, true, err
		}
		items = append(items, item)
	}
	return items, false, nil
}
