package main

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"jobledger/internal/api/client"
	"jobledger/internal/encoding/input"
)

// A filter collects flags into the query of a list.
type filter struct {
	cmd *cobra.Command
	// at is the part of query that --at has set, or nil.
	query, at url.Values
	then      time.Time
	limit     int
	// times holds what was typed for each parameter that is a time.
	times map[string]string
}

func newFilter(cmd *cobra.Command) *filter {
	// Salt's users know these by either name.
	cmd.Flags().SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		return pflag.NormalizedName(cmp.Or(map[string]string{"function": "fun", "tgt": "target"}[name], name))
	})
	return &filter{cmd: cmd, query: url.Values{}, times: map[string]string{}}
}

// limited adds --limit.
func (f *filter) limited(limit int) *filter {
	f.limit = limit
	f.cmd.Flags().Func("limit", "print at most `N`; 0 is all (default "+strconv.Itoa(limit)+")", func(text string) (err error) {
		if f.limit, err = strconv.Atoi(text); err != nil || f.limit < 0 {
			return errors.New("give a number, or 0 for all")
		}
		return nil
	})
	return f
}

// listFilter returns the filter of a command that prints a table.
func (a *app) listFilter(cmd *cobra.Command, limit int) *filter {
	cmd.Flags().BoolVar(&a.csv, "csv", false, "print CSV")
	return newFilter(cmd).limited(limit)
}

// text adds a flag that is passed on as a parameter, and may be given once.
func (f *filter) text(name, parameter, help string) {
	f.add(name, parameter, help, errors.New("it may be given only once"))
}

// texts is like text, for a flag that may be repeated.
func (f *filter) texts(name, parameter, help string) { f.add(name, parameter, help, nil) }

// add refuses an empty value: it is usually an unset variable.
func (f *filter) add(name, parameter, help string, repeated error) {
	f.cmd.Flags().Func(name, help, func(text string) error {
		if text == "" {
			return errors.New("it is empty")
		}
		f.query.Add(parameter, text)
		if len(f.query[parameter]) > 1 {
			return repeated
		}
		return nil
	})
}

// toggle adds a flag that gives a parameter a fixed value.
func (f *filter) toggle(name, parameter, value, help string) {
	f.cmd.Flags().BoolFunc(name, help, func(text string) error {
		on, err := strconv.ParseBool(text)
		if on {
			f.query.Add(parameter, value)
		}
		return err
	})
}

const lookupsHelp = "include find_job probes and look-ups such as jobs.list_jobs"

// resolve replaces "last" as the jid parameter.
func (f *filter) resolve(ctx context.Context, c *client.Client) error {
	jid, err := c.Resolve(ctx, f.query.Get("jid"), nil)
	if jid != "" {
		f.query.Set("jid", jid)
	}
	return err
}

func (f *filter) time(name, parameter, help string) {
	f.cmd.Flags().Func(name, help, func(text string) error {
		f.times[parameter] = text
		return f.setTime(parameter, text, time.Now())
	})
}

func (f *filter) setTime(parameter, text string, now time.Time) error {
	t, err := input.Time(text, now)
	f.query.Set(parameter, t.UTC().Format(time.RFC3339Nano))
	return err
}

// withPast adds --at, and is [app.withClient] for a command that reads as of then.
func (a *app) withPast(f *filter, body action) func(*cobra.Command, []string) error {
	f.cmd.Flags().Func("at", "answer as of this `time or sequence`, by when events were recorded", func(text string) error {
		if _, err := strconv.ParseUint(text, 10, 63); err == nil {
			f.query.Set("at", text)
			return nil
		}
		return f.setTime("at", text, time.Now())
	})
	return a.withClient(func(ctx context.Context, c *client.Client, args []string) error {
		if err := f.pinAt(ctx, c); err != nil {
			return err
		}
		a.noteLateHistory(ctx, c, f)
		return body(ctx, c, args)
	})
}

// noteLateHistory says why a moment before an import lacks the jobs of that time.
func (a *app) noteLateHistory(ctx context.Context, c *client.Client, f *filter) {
	if f.then.IsZero() || a.json {
		return
	}
	for j, err := range c.Jobs(ctx, url.Values{"until": {f.then.Add(-time.Minute).Format(time.RFC3339)}}, 1) {
		if events, _, failed := collect(c.Events(ctx, url.Values{"jid": {j.JID}, "through": f.at["at"]}, 1), 1); err == nil && failed == nil && len(events) == 0 {
			a.notef("jobs from before that moment reached the ledger later, as in an import, and --at leaves them out; try --until")
		}
	}
}

// pinAt pins --at to a sequence, so that all pages are of one moment, and
// counts the other flags' ages from then.
func (f *filter) pinAt(ctx context.Context, c *client.Client) error {
	if !f.query.Has("at") {
		return nil
	}
	then, err := c.Position(ctx, f.query.Get("at"))
	for parameter, text := range f.times {
		if then.Time != "" {
			err = errors.Join(err, f.setTime(parameter, text, then.Time.Parse().Local()))
		}
	}
	f.then = then.Time.Parse()
	f.at = url.Values{"at": {strconv.FormatUint(then.Seq, 10)}}
	maps.Copy(f.query, f.at)
	return err
}

func durationFlag(cmd *cobra.Command, into *time.Duration, name, help string) {
	cmd.Flags().Func(name, help, func(text string) (err error) {
		*into, err = input.Duration(text)
		return err
	})
}

// formatFlag adds --format, whose default is the first of formats.
func (a *app) formatFlag(cmd *cobra.Command, formats ...string) *string {
	chosen, choice := formats[0], strings.Join(formats, ", ")
	cmd.Flags().Func("format", "print in this `format`: "+choice+" (default "+chosen+")", func(text string) error {
		chosen = text
		if !slices.Contains(formats, text) {
			return errors.New("give one of " + choice)
		}
		return nil
	})
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if a.json && chosen != formats[0] {
			return usage("give --format %s or --json, not both", chosen)
		}
		return nil
	}
	return &chosen
}

func sizeFlag(cmd *cobra.Command, into *uint64, name, help string) {
	cmd.Flags().Func(name, help, func(text string) (err error) {
		if *into, err = humanize.ParseBytes(text); err != nil || *into == 0 || *into > 1<<62 {
			return errors.New("give a size such as 512MiB")
		}
		return nil
	})
}
