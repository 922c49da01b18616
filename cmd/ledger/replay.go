package main

import (
	"context"

	"github.com/spf13/cobra"

	"jobledger/internal/client"
)

func (a *app) replayCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replay",
		Short: "Print the events of the log, or rebuild the views from them",
		Long: `Print the events of the log in order, up to where it ended when replay began.
With --json, each event is a line that holds all its data.

A time is an age such as 2h or 7d, today, yesterday, a date, a date and time in
the local zone, or RFC 3339. It is compared with when each event occurred.`,
		Example: `  ledger replay --since 2h --minion web01
  ledger replay --jid 20260131120000000001 --json
  ledger replay --rebuild`,
		Args: cobra.NoArgs,
	}
	f := newFilter(cmd).limited(0)
	f.text("jid", "jid", "only the events of this `job`, or of the last")
	f.text("minion", "minion", "only the returns of the minion with this `id`")
	f.time("since", "since", "only events at or after this `time`")
	f.time("until", "until", "only events before this `time`")
	rebuild := cmd.Flags().Bool("rebuild", false, "throw the views away and fold the whole log again")
	cmd.RunE = a.withClient(func(ctx context.Context, c *client.Client, _ []string) error {
		if !*rebuild {
			return a.replay(ctx, c, f)
		}
		if len(f.query) > 0 || f.limit > 0 {
			return usage("--rebuild folds the whole log, and takes no filter")
		}
		views, err := c.Rebuild(ctx)
		if err != nil {
			return err
		}
		if a.json {
			return a.printJSON(views)
		}
		a.screen.Linef("Rebuilt the views from %d events; %d set aside.", views.Position, views.SetAside)
		return nil
	})
	return cmd
}

func (a *app) replay(ctx context.Context, c *client.Client, f *filter) error {
	if err := f.resolve(ctx, c); err != nil {
		return err
	}
	printed := 0
	for e, err := range c.Events(ctx, f.query, f.limit) {
		switch {
		case err != nil:
		case a.json:
			err = a.printJSON(e)
		default:
			if printed == 0 {
				a.screen.EventHeader()
			}
			a.screen.Event(e)
		}
		if printed++; err == nil && printed%100 == 0 {
			err = a.screen.Flush() // notices a closed pipe
		}
		if err != nil {
			return err
		}
	}
	if printed == 0 {
		a.notef("no events")
	}
	return nil
}
