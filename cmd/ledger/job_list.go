package main

import (
	"context"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"jobledger/internal/api"
	"jobledger/internal/api/client"
	"jobledger/internal/ui/terminal"
)

func (a *app) jobListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List jobs, newest first",
		Long: `List the jobs that pass all the filters, newest first.

A time is an age such as 2h or 7d, today, yesterday, a date, a date and time in
the local zone, or RFC 3339.`,
		Example: `  ledger job list --fun 'state.*' --status failed --since yesterday
  ledger job list --minion 'web*' --status changed --user alice
  ledger job list --metadata ticket=CHG-1 --limit 0 --csv`,
		Args: cobra.NoArgs,
	}
	f := a.listFilter(cmd, 50)
	f.text("fun", "fun", "only functions that match this `glob`")
	f.text("target", "tgt", "only targets whose text matches this `glob`")
	f.text("user", "user", "only the jobs of this `user`")
	f.text("source", "source", "only the jobs of this `tool`: salt or ansible")
	f.text("minion", "minion", "only jobs of the minions with this `id` or glob; --status then goes by how they did")
	f.text("service", "service", "only jobs on a machine that ran the service of this `name` at the time")
	f.texts("status", "status", "only this `status`: running, failed, incomplete, ok, changed or drifted; several with commas")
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
		jobs := func(yield func(api.Summary, error) bool) {
			for j, err := range c.Jobs(ctx, f.query, f.oneMore()) {
				if a.csv && err == nil {
					j.Brief, err = allArguments(ctx, c, j.JID, j.Brief, f.at)
				}
				if !yield(j, err) {
					return
				}
			}
		}
		return printList(a, f, jobs, a.screen.Jobs, empty)
	})
	return cmd
}

// allArguments asks for a job's arguments if its brief has only their start.
func allArguments(ctx context.Context, c *client.Client, jid, brief string, at url.Values) (string, error) {
	if !strings.HasSuffix(brief, "…") {
		return brief, nil
	}
	j, err := c.Outcomes(ctx, jid, at)
	return terminal.Arguments(brief, j.Args), err
}
