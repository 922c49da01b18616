package main

import (
	"context"
	"errors"
	"iter"
	"net/url"
	"slices"

	"github.com/spf13/cobra"

	"jobledger/internal/api"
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
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 2 || slices.Contains(args, "") {
				return errors.New("give two JIDs, the earlier first")
			}
			return nil
		},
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
		list := func(ctx context.Context, filter url.Values, limit int) iter.Seq2[api.StateDifference, error] {
			return c.Diff(ctx, args[0], filter, limit)
		}
		return printList(ctx, a, f, list, a.screen.Differences, "nothing differs")
	})
	return cmd
}
