package main

import (
	"context"
	"maps"
	"net/url"
	"strconv"

	"github.com/spf13/cobra"

	"jobledger/internal/api"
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
		detail := terminal.Auto
		if *full || a.csv || f.query.Has("minion") {
			detail = terminal.Full
		} else if f.query.Has("verdict") {
			detail = terminal.Grouped
		}
		maps.Copy(f.query, a.resultsFor(detail))
		j, err := c.OpenJob(ctx, jid, f.query)
		if err != nil {
			return err
		}
		defer j.Close()
		err = a.showJob(ctx, j, detail)
		if len(j.Minions) == 0 && f.query.Has("verdict") {
			a.notef("none failed")
		}
		return err
	})
	return cmd
}

// resultsFor returns the parameters that spare the results of a job which will be cut to a screen.
func (a *app) resultsFor(detail terminal.Detail) url.Values {
	if a.json || detail != terminal.Auto {
		return nil
	}
	return url.Values{"max_results": {strconv.Itoa(terminal.SmallJob)}}
}

func (a *app) showJob(ctx context.Context, j *client.Job, detail terminal.Detail) error {
	if a.json {
		return j.WriteJSON(a.screen)
	}
	return a.screen.Job(j.Job, func(ids []string, visit func(string, api.Minion)) error { return j.Results(ctx, ids, visit) }, detail)
}
