package main

import (
	"context"

	"github.com/spf13/cobra"

	"jobledger/internal/api"
	"jobledger/internal/api/client"
)

func (a *app) notifyListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the receivers, with the last success, the last error and the backlog of each",
		Example: `  ledger notify list`,
		Args:    cobra.NoArgs,
	}
	f := a.listFilter(cmd, 0)
	cmd.RunE = a.withClient(func(ctx context.Context, c *client.Client, _ []string) error {
		return printList(a, f, c.Receivers(ctx, f.query, f.oneMore()), a.screen.Receivers, "no receivers; they need a running ledger serve, with notify in its --config")
	})
	return cmd
}

func (a *app) notifyTestCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "test NAME",
		Short: "Send a sample to a receiver, and print its answer",
		Long: `Have the server send one message of the type notify.test, whatever the receiver's
filters and backlog are. If the receiver does not take it, the exit code is 1.`,
		Example: `  ledger notify test ops`,
		Args:    oneArg("receiver's name"),
		RunE: a.withClient(func(ctx context.Context, c *client.Client, args []string) error {
			d, err := c.TestReceiver(ctx, args[0])
			if err = a.show(d, err, func() { a.screen.TestDelivery(d) }); err == nil && !d.Delivered {
				return api.Errorf(kindFailed, "%s did not take the sample: %s", d.Name, d.Error)
			}
			return err
		}),
	}
}
