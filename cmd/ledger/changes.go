package main

import (
	"context"

	"github.com/spf13/cobra"

	"jobledger/internal/api/client"
)

func (a *app) changesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "changes",
		Short: "List what states really changed, with the diffs",
		Long: `List what states really changed, newest first, with the diffs. Test runs are left out.

A change is intended if the states or the pillar have moved since the state last
passed on that minion. If they have not, it is corrective: something else had
changed the host. A long diff loses its middle, except in --json and --csv.`,
		Example: `  ledger changes --name /etc/nginx/nginx.conf
  ledger changes --name openssl --since 7d --csv
  ledger changes --corrective --minion 'web*'`,
		Args: cobra.NoArgs,
	}
	f := a.listFilter(cmd, 50)
	f.text("name", "name", "only files, packages or services that match this `glob`")
	f.text("state", "state", "only states whose id matches this `glob`")
	f.text("sls", "sls", "only states from SLS files that match this `glob`")
	f.text("minion", "minion", "only the minions with this `id` or glob")
	f.time("since", "since", "only changes at or after this `time`")
	f.time("until", "until", "only changes before this `time`")
	f.toggle("corrective", "corrective", "true", "only changes that no new revision explains")
	cmd.RunE = a.withPast(f, func(ctx context.Context, c *client.Client, _ []string) error {
		return printList(a, f, c.StateChanges(ctx, f.query, f.oneMore()), a.screen.StateChanges, "no changes match")
	})
	return cmd
}
