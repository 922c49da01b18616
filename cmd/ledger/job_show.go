package main

import (
	"context"

	"github.com/spf13/cobra"

	"jobledger/internal/api/client"
	"jobledger/internal/ui/terminal"
)

func (a *app) jobShowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show JID|last",
		Short: "Show a job and what its minions returned",
		Long: `Show a job and what its minions returned, failures first. Minions with the same
outcome are shown once, a large job is cut to fit a screen, and a long text
loses its middle. --minion, --full, --csv and --json cut nothing.

It exits 0 if it found the job, whatever its status.`,
		Example: `  ledger job show last
  ledger job show 20260131120000000001 --failed
  ledger job show last --minion web01
  ledger job show 20260131120000000001 --at '2026-01-31 12:05'`,
		Args: oneArg("JID"),
	}
	f := newFilter(cmd)
	f.texts("minion", "minion", "only the minion with this `id` or glob, in full; may be repeated")
	f.toggle("failed", "verdict", "failed", "only the minions that failed")
	cmd.Flags().BoolVar(&a.csv, "csv", false, "print CSV, with a row for each minion")
	full := cmd.Flags().Bool("full", false, "show every minion by itself, with every state")
	cmd.RunE = a.withPast(f, func(ctx context.Context, c *client.Client, args []string) error {
		jid, err := c.Resolve(ctx, args[0], f.at)
		if err != nil {
			return err
		}
		j, err := c.Job(ctx, jid, f.query)
		if err != nil {
			return err
		}
		detail := terminal.Auto
		if *full || f.query.Has("minion") {
			detail = terminal.Full
		} else if f.query.Has("verdict") {
			detail = terminal.Grouped
		}
		err = a.show(j, nil, func() { a.screen.Job(j, detail) })
		if len(j.Minions) == 0 && f.query.Has("verdict") {
			a.notef("none failed")
		}
		return err
	})
	return cmd
}
