package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"jobledger/internal/api"
	"jobledger/internal/api/client"
)

func (a *app) eraseCommand() *cobra.Command {
	var order api.Erasure
	cmd := &cobra.Command{
		Use:   "erase JID --reason TEXT",
		Short: "Remove a whole job for good",
		Long: `Remove a job for good from the log, the archive, every server's views and the next
backup. The probes and look-ups that quote it go too. Each event leaves a stub,
so earlier checkpoints still verify, and the erasure is itself an event, with its
reason. Later records for the job are dropped.

Older backups still hold the job. "last" is not understood here.`,
		Example: `  ledger erase 20260131120000000001 --reason 'INC-42: a password was in the command'`,
		Args:    oneArg("JID"),
		RunE: a.withClient(func(ctx context.Context, c *client.Client, args []string) error {
			if strings.TrimSpace(order.Reason) == "" {
				return usage("give a --reason, which stays in the ledger")
			}
			order.User = currentUser()
			erased, err := c.Erase(ctx, args[0], order)
			doc := struct {
				api.Erased
				Note string `json:"note"`
			}{erased, "Older backups still hold the job, as do proofs and mirrors; the next backup to a directory takes it out of that one."}
			return a.show(doc, err, func() { a.screen.Erased(args[0], erased, doc.Note) })
		}),
	}
	cmd.Flags().StringVar(&order.Reason, "reason", "", "`text` that says why, and stays in the ledger")
	return cmd
}
