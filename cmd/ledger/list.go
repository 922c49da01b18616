package main

import "iter"

// collect takes up to limit items of a list, and reports whether it has more.
func collect[T any](limit int, list func(limit int) iter.Seq2[T, error]) (items []T, more bool, err error) {
	ask := limit
	if limit > 0 {
		ask++
	}
	items = []T{}
	for item, err := range list(ask) {
		if err != nil || limit > 0 && len(items) == limit {
			return items, true, err
		}
		items = append(items, item)
	}
	return items, false, nil
}

// printList prints up to limit items as JSON, or with table. Standard error
// says so if there are none, or more.
func printList[T any](a *app, limit int, empty string, table func([]T), list func(limit int) iter.Seq2[T, error]) error {
	items, more, err := collect(limit, list)
	switch {
	case err != nil:
		return err
	case a.json:
		return a.printJSON(items)
	case len(items) == 0 && !a.csv:
		a.notef("%s", empty)
		return nil
	}
	table(items)
	if more {
		a.notef("these are the first %d; --limit 0 lists all", limit)
	}
	return nil
}
