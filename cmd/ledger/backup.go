package main

import (
	"context"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"jobledger/internal/api"
	"jobledger/internal/api/client"
	"jobledger/internal/history"
)

func (a *app) backupCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "backup DIR",
		Short: "Bring the backup in a directory up to date, while the ledger runs",
		Long: `Archive everything, and copy to DIR what it lacks. DIR holds a whole backup at
every moment, and is left as it is if the ledger does not extend that one. Jobs
that were erased or have expired leave it.

It holds all results, the redaction rules and the hashes of the tokens. It holds
no token's secret, no checkpoint key and no other configuration.`,
		Example: `  ledger backup /backup/ledger
  ledger replay --from /backup/ledger --verify`,
		Args: oneArg("directory"),
		RunE: a.withClient(func(ctx context.Context, c *client.Client, args []string) error {
			r, err := history.WriteBackup(ctx, c, args[0])
			if err == nil {
				// The backup is good all the same, and is needed most when the ledger takes no writes.
				if err := c.BackupDone(ctx); err != nil {
					a.notef("the backup is complete, but ledger status will not show it: %v", err)
				}
			}
			err = a.show(r, err, func() {
				a.screen.Linef("The backup has %d events, with root %s.", r.Events, r.Root)
				a.screen.Linef("Files: %d copied (%s), %d kept, %d deleted.", r.Copied, humanize.IBytes(uint64(r.CopiedBytes)), r.Kept, r.Deleted)
			})
			if err == nil && r.Lost > 0 {
				return api.Errorf(kindFailed, "the backup is made, and lacks the %d events or bodies that the ledger has lost: see ledger status", r.Lost)
			}
			return err
		}),
	}
}
