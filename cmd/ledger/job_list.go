package main

import (
	"context"
	"iter"

	"github.com/spf13/cobra"

	"jobledger/internal/api"
	"jobledger/internal/client"
)

func (a *app) jobListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List jobs, newest first",
		Example: "  ledger job list\n  ledger job list --limit 0 --json",
		Args:    cobra.NoArgs,
	}
	f := newFilter(cmd, 50)
	cmd.RunE = a.withClient(func(ctx context.Context, c *client.Client, _ []string) error {
		jobs, more, err := collect(f.limit, func(limit int) iter.Seq2[api.Summary, error] { return c.Jobs(ctx, f.query, limit) })
		switch {
		case err != nil:
			return err
		case a.json:
			return a.printJSON(jobs)
		case len(jobs) == 0:
			a.notef("no jobs yet; record one with: ledger run -- uname -a")
			return nil
		}
		if a.screen.Jobs(jobs); more {
			a.notef("these are the newest %d; --limit 0 lists all", len(jobs))
		}
		return nil
	})
	return cmd
}
