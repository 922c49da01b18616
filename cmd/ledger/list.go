package main

import (
	"iter"
)

// printList prints up to the filter's limit of a list's items as JSON, or with
// table. Standard error says so if there are none, or more, for which the list must go to [filter.oneMore].
func printList[T any](a *app, f *filter, list iter.Seq2[T, error], table func([]T), empty string) error {
	items, more, err := collect(list, f.limit)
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
