package main

import (
	"context"

	"github.com/spf13/cobra"

	"jobledger/internal/api/client"
)

func (a *app) topologyLogCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "log [REVISION]",
		Short: "List who changed the topology, and how",
		Long: `List the changes to the topology, newest first, or print all operations of one.
To see the topology as a change left it, give that change's SEQ to --at.`,
		Example: `  ledger topology log
  ledger topology log 12`,
		Args: cobra.MaximumNArgs(1),
	}
	f := a.listFilter(cmd, 50)
	cmd.RunE = a.withClient(func(ctx context.Context, c *client.Client, args []string) error {
		if len(args) == 0 {
			return printList(a, f, c.Revisions(ctx, f.query, f.oneMore()), a.screen.Revisions, "the topology has never been changed; see: ledger topology apply --help")
		} else if a.csv || args[0] == "" {
			return usage("give the number of a revision, or --csv for the list")
		}
		r, err := c.Revision(ctx, args[0])
		return a.show(r, err, func() { a.screen.Revision(r) })
	})
	return cmd
}
