package main

import (
	"context"

	"github.com/spf13/cobra"

	"jobledger/internal/api"
	"jobledger/internal/client"
)

func (a *app) jobShowCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "show JID",
		Short:   "Show a job and what each minion returned",
		Long:    "Show a job and what each minion returned. It exits 0 if it found the job, whatever its status.",
		Example: "  ledger job show 20260131120000000001",
		Args:    one("JID"),
		RunE: a.withClient(func(ctx context.Context, c *client.Client, args []string) error {
			j, err := c.Job(ctx, args[0])
			if err != nil {
				return err
			}
			return a.printJob(j)
		}),
	}
}

func (a *app) printJob(j api.Job) error {
	if a.json {
		return a.printJSON(j)
	}
	a.screen.Job(j)
	return nil
}
