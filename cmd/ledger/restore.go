package main

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"jobledger/internal/api"
	"jobledger/internal/api/client"
	"jobledger/internal/history"
)

func (a *app) restoreCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "restore DIR",
		Short: "Put a backup into an empty ledger",
		Long: `Put a backup into an empty ledger, which then gives the same answers and the same
tree root, and only greater JIDs. A ledger that has any event is refused, and so
is a backup that is damaged. Keep writers away until it is done.

The backup's tokens work again, unless they were revoked, and all servers apply
its redaction rules. Tokens that you revoked after the backup must be revoked
again, unless you first copy revoked.json into the new data directory.`,
		Example: `  ledger restore /backup/ledger --data /var/lib/ledger.new`,
		Args:    oneArg("directory"),
		RunE: a.withClient(func(ctx context.Context, c *client.Client, args []string) error {
			contents, packed, err := packBackup(ctx, args[0])
			if err != nil {
				return err
			}
			defer packed.Close()
			// The server checks this too, but only after it has been sent everything.
			s, err := c.Status(ctx)
			if err != nil {
				return err
			} else if s.Head > 0 {
				return api.Errorf(api.Invalid, "the ledger in %s has %d events: restore into an empty one, such as a new --data directory", a.where, s.Head)
			}
			r, err := c.Restore(ctx, packed)
			if err == nil && r.Lost > 0 {
				a.notef("the ledger had lost %d of these events when the backup was made", r.Lost)
			}
			if err == nil && r.Access == nil {
				a.notef("no tokens and no redaction rules were restored, since an earlier version made the backup: create tokens, and serve with your --config")
			}
			if err == nil && s.PublicKey != contents.PublicKey {
				a.notef("this ledger signs checkpoints with a new key; to go on with the old one, copy its checkpoint.key into the data directory and restart")
			}
			return a.show(r, err, func() { a.screen.Restored(r) })
		}),
	}
}

// packBackup returns the manifest of the backup in dir, and the backup as the API takes it.
func packBackup(ctx context.Context, dir string) (history.Backup, io.ReadCloser, error) {
	files := history.BackupIn(dir)
	contents, _, err := history.ReadBackup(ctx, files)
	if err != nil {
		return contents, nil, fmt.Errorf("%s: %w", dir, err)
	}
	packed, w := io.Pipe()
	go func() { w.CloseWithError(history.PackBackup(ctx, files, w)) }()
	return contents, packed, nil
}
