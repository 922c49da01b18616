package main

import (
	"context"
	"iter"
	"slices"

	"github.com/spf13/cobra"

	"jobledger/internal/api"
	"jobledger/internal/api/client"
)

func (a *app) minionListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List minions: when each was last seen, and its last state run",
		Long: `List minions: when each was last seen, and the verdict on its last state run.
--failing with --drifted lists both; --silent narrows either.`,
		Example: `  ledger minion list --failing --by-cause
  ledger minion list --silent 1h`,
		Args: cobra.NoArgs,
	}
	f := a.listFilter(cmd, 0)
	f.toggle("failing", "verdict", "failed", "only minions whose last state run failed")
	f.toggle("drifted", "verdict", "drifted", "only minions whose last state run was a test that found changes to make")
	f.time("silent", "silent_since", "only minions not seen for this `duration`, or ever")
	byCause := cmd.Flags().Bool("by-cause", false, "group the failing minions by state and message")
	f.past()
	cmd.RunE = a.withClient(func(ctx context.Context, c *client.Client, _ []string) error {
		if _, err := f.pinAt(ctx, c); err != nil {
			return err
		}
		if *byCause {
			if slices.Contains(f.query["verdict"], "drifted") {
				return usage("--by-cause groups failing minions, not drifted ones")
			}
			f.query.Del("verdict")
			return printList(a, f.limit, "no minion is failing", a.screen.Causes,
				func(limit int) iter.Seq2[api.Cause, error] { return c.Causes(ctx, f.query, limit) })
		}
		empty := "no minions match"
		if len(f.query) == 0 {
			empty = "no minions yet in " + a.where
		}
		return printList(a, f.limit, empty, a.screen.Minions,
			func(limit int) iter.Seq2[api.Standing, error] { return c.Minions(ctx, f.query, limit) })
	})
	return cmd
}
