package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"jobledger/internal/api/client"
)

func (a *app) jobWatchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "watch [JID|last]",
		Short: "Print jobs and returns as they happen",
		Long: `Print jobs and returns as they happen, until interrupted. With a JID, it prints
that job from its start. It misses nothing when the server restarts.

With --json, each event is a line as in replay, and a return has its verdict.`,
		Example: `  ledger job watch
  ledger job watch --minion web01
  ledger job watch --after 1200 --json`,
		Args: cobra.MaximumNArgs(1),
	}
	f := newFilter(cmd).limited(0)
	f.text("minion", "minion", "only what concerns the minion with this `id`")
	f.text("after", "after", "start after the event with this `sequence`, not now")
	f.toggle("all", "all", "true", lookupsHelp)
	cmd.RunE = a.withClient(func(ctx context.Context, c *client.Client, args []string) error {
		if len(args) > 0 {
			f.query.Set("jid", args[0])
		}
		if err := f.resolve(ctx, c); err != nil {
			return err
		}
		printed, last := 0, uint64(0)
		for h, err := range c.Watch(ctx, f.query, func() { a.notef("watching; Ctrl-C ends it") }) {
			switch {
			case ctx.Err() != nil:
				return nil // the usual way to end
			case err != nil && last > 0:
				return fmt.Errorf("%w; to go on, watch with --after %d", err, last)
			case err != nil:
				return err
			case a.json:
				_ = a.printJSON(h) // Flush reports it
			default:
				a.screen.Happening(h)
			}
			last = h.Seq
			printed++
			if a.screen.Flush() != nil || printed == f.limit {
				break
			}
		}
		return nil
	})
	return cmd
}
