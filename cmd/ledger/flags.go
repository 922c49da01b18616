package main

import (
	"errors"
	"iter"
	"net/url"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"jobledger/internal/when"
)

// A filter collects flags into the query of a list.
type filter struct {
	cmd   *cobra.Command
	query url.Values
	limit int
}

func newFilter(cmd *cobra.Command, limit int) *filter {
	f := &filter{cmd: cmd, query: url.Values{}, limit: limit}
	cmd.Flags().Func("limit", "print at most `N`; 0 is all (default "+strconv.Itoa(limit)+")", func(text string) (err error) {
		if f.limit, err = strconv.Atoi(text); err != nil || f.limit < 0 {
			return errors.New("give a number, or 0 for all")
		}
		return nil
	})
	return f
}

// text adds a flag that is passed on as it is. An empty one is refused: it is
// usually an unset variable, and would select everything.
func (f *filter) text(name, help string) {
	f.cmd.Flags().Func(name, help, func(text string) error {
		if text == "" {
			return errors.New("it is empty")
		}
		f.query.Set(name, text)
		return nil
	})
}

func (f *filter) time(name, help string) {
	f.cmd.Flags().Func(name, help, func(text string) error {
		t, err := when.Time(text, time.Now())
		f.query.Set(name, t.UTC().Format(time.RFC3339Nano))
		return err
	})
}

func durationFlag(cmd *cobra.Command, into *time.Duration, name, help string) {
	cmd.Flags().Func(name, help, func(text string) (err error) {
		*into, err = when.Duration(text)
		return err
	})
}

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
