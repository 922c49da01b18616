package main

import (
	"context"

	"github.com/spf13/cobra"

	"jobledger/internal/api/client"
)

func (a *app) jobListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List jobs, newest first",
		Long: `List the jobs that pass all the filters, newest first.

A time is an age such as 2h or 7d, today, yesterday, a date, a date and time in
the local zone, or RFC 3339.`,
		Example: `  ledger job list --fun 'state.*' --status failed --since yesterday
  ledger job list --minion web01 --user alice
  ledger job list --metadata ticket=CHG-1 --limit 0 --csv`,
		Args: cobra.NoArgs,
	}
	f := a.listFilter(cmd, 50)
	f.text("fun", "fun", "only functions that match this `glob`")
	f.text("target", "tgt", "only targets whose text matches this `glob`")
	f.text("user", "user", "only the jobs of this `user`")
	f.text("minion", "minion", "only jobs that the minion with this `id` was asked or answered")
	f.text("service", "service", "only jobs on a machine that ran the service of this `name` at the time")
	f.texts("status", "status", "only this `status`: running, failed, incomplete or ok; several with commas")
	f.texts("metadata", "metadata", "only jobs with this `key=value`, or this key, in their metadata; may be repeated")
	f.time("since", "since", "only jobs at or after this `time`")
	f.time("until", "until", "only jobs before this `time`")
	f.toggle("all", "all", "true", lookupsHelp)
	cmd.RunE = a.withPast(f, func(ctx context.Context, c *client.Client, _ []string) error {
		empty := "no jobs match; --all includes probes and look-ups"
		if f.query.Has("all") {
			empty = "no jobs match"
		} else if len(f.query) == 0 {
			empty = "no jobs yet in " + a.where + "; record one with: ledger run -- uname -a"
		}
		return printList(ctx, a, f, c.Jobs, a.screen.Jobs, empty)
	})
	return cmd
}
