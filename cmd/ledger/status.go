package main

import (
	"context"

	"github.com/spf13/cobra"

	"jobledger/internal/client"
)

func (a *app) statusCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "status",
		Short: "Show how the ledger stands: its size, its load, its fleet and any damage",
		Long: `Show what the metrics say, for a person. If it knows of damage, the exit code is 1.
It reads no events: only 'ledger replay --verify' finds all damage.`,
		Example: `  ledger status`,
		Args:    cobra.NoArgs,
		RunE: a.withClient(func(ctx context.Context, c *client.Client, _ []string) error {
			status, err := c.Status(ctx)
			if err = a.show(status, err, func() { a.screen.Ledger(status) }); err != nil || len(status.Damage) == 0 {
				return err
			}
			return failure(kindFailed, "the ledger is damaged, and goes on recording: run 'ledger replay --verify', and see docs/history.md")
		}),
	}
}
