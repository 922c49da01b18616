package main

import (
	"context"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"jobledger/internal/api/client"
)

func (a *app) archiveCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "archive",
		Short: "Move every event from the stream into compressed segments now",
		Long: `Move every event from the stream into compressed segments now. No answer changes.
The server does this by itself for the oldest events; see --live-events.`,
		Example: `  ledger archive`,
		Args:    cobra.NoArgs,
		RunE: a.withClient(func(ctx context.Context, c *client.Client, _ []string) error {
			s, err := c.Archive(ctx)
			return a.show(s, err, func() {
				a.screen.Linef("The archive has the events through %d; segments: %d, of %s.", s.Archived, s.Segments, humanize.IBytes(s.SegmentBytes))
			})
		}),
	}
}
