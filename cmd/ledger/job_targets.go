package main

import (
	"context"

	"github.com/spf13/cobra"

	"jobledger/internal/api/client"
	"jobledger/internal/ui/terminal"
	"jobledger/projections/job"
)

func (a *app) jobTargetsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "targets JID|last",
		Short: "Print a job's minions, for salt -L",
		Long: `Print a job's minions, with commas. --failed and --missing each add to the list.
If there are none, it prints nothing, which salt -L takes for no minion.`,
		Example: `  salt -L "$(ledger job targets last --failed --missing)" state.apply`,
		Args:    oneArg("JID"),
	}
	f := newFilter(cmd)
	f.toggle("failed", "verdict", "failed", "only the minions that failed")
	f.toggle("missing", "verdict", "missing", "only the minions that never answered")
	cmd.Flags().BoolVar(&a.csv, "csv", false, "print CSV, with a row for each minion")
	cmd.RunE = a.withClient(func(ctx context.Context, c *client.Client, args []string) error {
		jid, err := c.Resolve(ctx, args[0], nil)
		if err != nil {
			return err
		}
		ids, _, err := collect(c.JobTargets(ctx, jid, f.query), 0)
		if err != nil {
			return err
		}
		if j, err := c.Summary(ctx, jid); err == nil && j.Counts[job.Pending] > 0 && f.query.Has("verdict") {
			a.notef("the job is still running, and %d of its minions are pending; ledger job wait waits for them", j.Counts[job.Pending])
		}
		return a.showTargets(ids, ids)
	})
	return cmd
}

// showTargets prints a document as JSON, and else its ids for salt -L.
func (a *app) showTargets(doc any, ids []string) (err error) {
	switch {
	case a.json:
		return a.printJSON(doc)
	case a.csv:
		a.screen.Targets(ids)
	case len(ids) == 0:
		a.notef("no minions match")
	default:
		var list string
		if list, err = terminal.ListTarget(ids); err == nil {
			a.screen.Linef("%s", list)
		}
	}
	return err
}
