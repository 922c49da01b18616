package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"jobledger/internal/api/client"
	"jobledger/jid"
)

func (a *app) jidCommand() *cobra.Command {
	var count int
	cmd := &cobra.Command{
		Use:     "jid",
		Short:   "Print new JIDs, one a line",
		Long:    "Print new JIDs, one a line. Each is greater than all that were issued before.",
		Example: "  ledger jid\n  ledger jid --count 100",
		Args:    cobra.NoArgs,
		RunE: a.withClient(func(ctx context.Context, c *client.Client, _ []string) error {
			if count < 1 {
				return usage("--count must be 1 or more")
			}
			var all []string
			for left := count; left > 0; left -= jid.MaxCount {
				jids, err := c.JIDs(ctx, min(left, jid.MaxCount))
				if err != nil {
					return err
				}
				if a.json {
					all = append(all, jids...)
					continue
				}
				a.screen.Lines(strings.Join(jids, "\n"))
				if err := a.screen.Flush(); err != nil {
					return err
				}
			}
			if a.json {
				return a.printJSON(all)
			}
			return nil
		}),
	}
	cmd.Flags().IntVar(&count, "count", 1, "how many")
	return cmd
}
