package main

import (
	"context"

	"github.com/spf13/cobra"

	"jobledger/internal/api"
	"jobledger/internal/api/client"
)

func (a *app) statusCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "status",
		Short: "Show how the ledger stands: its size, its load, its fleet and any damage",
		Long: `Show what the metrics say, for a person. If it knows of damage, the exit code is 1.
It reads no events: it shows what readers and the background check have found.`,
		Example: `  ledger status`,
		Args:    cobra.NoArgs,
		RunE: a.withClient(func(ctx context.Context, c *client.Client, _ []string) error {
			status, err := c.Status(ctx)
			if err = a.show(status, err, func() { a.screen.Ledger(status) }); err != nil {
				return err
			} else if len(status.Damage) > 0 {
				return api.Errorf(kindFailed, "the ledger is damaged, and goes on recording: run 'ledger replay --verify', and see docs/how-to/damage.md")
			}
			for _, server := range status.NATS {
				if server.Damage != "" {
					return api.Errorf(kindFailed, "NATS server %q is damaged, and the others make up for it", server.Name)
				}
			}
			return nil
		}),
	}
}
