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
		Short: "List minions, and how each stands",
		Long: `List minions, and how each stands. A state is failing from the run in which it fails
until one in which it passes, or a highstate that no longer has it.

--failing, --drifted and --missing each add to the list; --silent narrows it.`,
		Example: `  ledger minion list --failing --by-cause
  ledger minion list --silent 1h`,
		Args: cobra.NoArgs,
	}
	f := a.listFilter(cmd, 0)
	f.toggle("failing", "verdict", "failed", "only minions on which a state is failing")
	f.toggle("drifted", "verdict", "drifted", "only minions on which a test run found changes to make")
	f.toggle("missing", "verdict", "missing", "only minions that have left a job unanswered since they were last seen")
	f.time("silent", "silent_since", "only minions not seen for this `duration`, or ever")
	f.toggle("retired", "retired", "true", "the retired minions, in place of the others")
	byCause := cmd.Flags().Bool("by-cause", false, "group the failing minions by what one fix would end")
	cmd.RunE = a.withPast(f, func(ctx context.Context, c *client.Client, _ []string) error {
		if *byCause {
			if i := slices.IndexFunc(f.query["verdict"], func(v string) bool { return v != "failed" }); i >= 0 {
				return usage("--by-cause groups failing minions, not %s ones", f.query["verdict"][i])
			}
			f.query.Del("verdict")
			return printList(a, f, c.Causes(ctx, f.query, f.oneMore()), a.screen.Causes, "no minion is failing")
		}
		empty := "no minions match"
		if len(f.query) == 0 {
			empty = "no minions yet in " + a.where
		}
		return printList(a, f, c.Minions(ctx, f.query, f.oneMore()), a.screen.Minions, empty)
	})
	return cmd
}
