package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"jobledger/internal/api"
	"jobledger/internal/api/client"
	"jobledger/internal/ui/terminal"
	"jobledger/ledger"
)

func (a *app) minionRetireCommand() *cobra.Command {
	var order ledger.Retirement
	cmd := &cobra.Command{
		Use:   "retire ID...",
		Short: "Take minions that are gone out of lists, counts and alerts",
		Long: `Take minions that are gone out of lists, counts and alerts. They keep their
history, and a later return brings one back. The retirement is itself an event.

It does not touch Salt: delete the minions' keys too, or jobs still expect them.`,
		Example: `  ledger minion retire web01 web02 --reason 'replaced by web11 and web12'
  ledger minion list --retired`,
		Args: needArgs("at least one minion id", func(args []string) bool { return len(args) > 0 }),
		RunE: a.withClient(func(ctx context.Context, c *client.Client, args []string) error {
			order.Minions, order.User = args, currentUser()
			retired, err := c.Retire(ctx, order)
			if err != nil && api.ErrorOf(err).Kind == api.NotFound {
				return fmt.Errorf("%w, so none was retired; give each id as ledger minion list prints it", err)
			}
			return a.show(retired, err, func() {
				a.screen.Linef("Retired %s, as event %d.", terminal.Safe(strings.Join(retired.Minions, ", ")), retired.Seq)
			})
		}),
	}
	cmd.Flags().StringVar(&order.Reason, "reason", "", "`text` that says why, and stays in the ledger")
	return cmd
}
