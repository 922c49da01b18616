package main

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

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
	cmd.RunE = a.withPast(f, func(ctx context.Context, c *client.Client, _ []string) error {
		if *byCause {
			if slices.Contains(f.query["verdict"], "drifted") {
				return usage("--by-cause groups failing minions, not drifted ones")
			}
			f.query.Del("verdict")
			return printList(ctx, a, f, c.Causes, a.screen.Causes, "no minion is failing")
		}
		empty := "no minions match"
		if len(f.query) == 0 {
			empty = "no minions yet in " + a.where
		}
		return printList(ctx, a, f, c.Minions, a.screen.Minions, empty)
	})
	return cmd
}
