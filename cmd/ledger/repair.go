package main

import (
	"context"

	"github.com/spf13/cobra"

	"jobledger/internal/api"
	"jobledger/internal/api/client"
)

func (a *app) repairCommand() *cobra.Command {
	var from string
	cmd := &cobra.Command{
		Use:   "repair --from DIR",
		Short: "Put back from a backup what the ledger has lost, and keep all that is newer",
		Long: `Put back from a backup what the ledger has lost, in place and while it runs. Each
event is checked against the backup's signed root and the ledger's tree. Newer
events stay, and jobs that were erased or have expired since do not come back.

If the ledger is still damaged afterwards, the exit code is 1.`,
		Example: `  ledger repair --from /backup/ledger`,
		Args:    cobra.NoArgs,
		PreRunE: func(*cobra.Command, []string) error {
			if from == "" {
				return usage("give the directory of a backup with --from")
			}
			return nil
		},
		RunE: a.withClient(func(ctx context.Context, c *client.Client, _ []string) error {
			_, packed, err := packBackup(ctx, from)
			if err != nil {
				return err
			}
			defer packed.Close()
			r, err := c.Repair(ctx, packed)
			if err = a.show(r, err, func() { a.screen.Repaired(r) }); err != nil || len(r.Damage) == 0 {
				return err
			}
			return api.Errorf(kindFailed, "the ledger is still damaged where the backup cannot help: see docs/how-to/damage.md")
		}),
	}
	cmd.Flags().StringVar(&from, "from", "", "`directory` of the backup")
	return cmd
}
