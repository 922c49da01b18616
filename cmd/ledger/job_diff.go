package main

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"jobledger/internal/api/client"
)

func (a *app) jobDiffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff A B",
		Short: "Show what differs between two runs",
		Long: `Show, for each minion, the states that broke, healed, came, went or slowed from
job A to job B, and those that fail for another reason. A state has slowed if it
takes twice as long, and half a second more. It exits 0 whatever it finds.`,
		Example: `  ledger job diff 20260131120000000001 last
  ledger job diff 20260131120000000001 20260131123000000002 --minion web01`,
		Args: needArgs("two JIDs, the earlier first", func(args []string) bool { return len(args) == 2 && !slices.Contains(args, "") }),
	}
	f := a.listFilter(cmd, 0)
	f.text("minion", "minion", "only the minions with this `id` or glob")
	cmd.RunE = a.withClient(func(ctx context.Context, c *client.Client, args []string) (err error) {
		for i := range args {
			if args[i], err = c.Resolve(ctx, args[i], nil); err != nil {
				return err
			}
		}
		f.query.Set("to", args[1])
		return printList(a, f, c.Diff(ctx, args[0], f.query, f.oneMore()), a.screen.Differences, "nothing differs")
	})
	return cmd
}
