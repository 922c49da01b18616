package main

import (
	"context"

	"github.com/spf13/cobra"

	"jobledger/internal/api/client"
)

func (a *app) checkpointCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "checkpoint",
		Short: "Print a signed head of the log, to keep elsewhere",
		Long: `Print the signed root of the tree of all events so far, in the C2SP checkpoint
format. Keep it where the ledger's administrators cannot change it: an audit
against it shows that no event up to now was altered since.`,
		Example: `  ledger checkpoint > kept.checkpoint
  ledger checkpoint --public-key > ledger.pub`,
		Args: cobra.NoArgs,
	}
	key := cmd.Flags().Bool("public-key", false, "print the key that checks this ledger's signatures instead")
	cmd.RunE = a.withClient(func(ctx context.Context, c *client.Client, _ []string) error {
		signed, err := c.Checkpoint(ctx)
		text := signed.Text
		if *key {
			text = signed.PublicKey
		}
		return a.show(signed, err, func() { a.screen.Lines(text) })
	})
	return cmd
}
