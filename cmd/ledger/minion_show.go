package main

import (
	"context"

	"github.com/spf13/cobra"

	"jobledger/internal/api"
	"jobledger/internal/api/client"
)

func (a *app) minionShowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show ID",
		Short: "Show a minion's history, and since when its states fail",
		Long: `Show how a minion stands, and its jobs, newest first. For each state that is
failing, it gives the last run in which the state passed and the first in which
it failed. With --csv, it prints only the jobs.`,
		Example: `  ledger minion show web01
  ledger minion show web01 --fun 'state.*' --since 7d --limit 0`,
		Args: oneArg("minion id"),
	}
	f := a.listFilter(cmd, 20)
	f.text("fun", "fun", "only jobs whose function matches this `glob`")
	f.time("since", "since", "only jobs at or after this `time`")
	f.time("until", "until", "only jobs before this `time`")
	f.toggle("all", "all", "true", lookupsHelp)
	cmd.RunE = a.withPast(f, func(ctx context.Context, c *client.Client, args []string) error {
		m, err := c.Minion(ctx, args[0], f.at)
		if err != nil {
			return err
		}
		history, more, err := collect(c.History(ctx, args[0], f.query, f.oneMore()), f.limit)
		for i := 0; i < len(history) && a.csv && err == nil; i++ {
			history[i].Brief, err = allArguments(ctx, c, history[i].JID, history[i].Brief, f.at)
		}
		doc := struct {
			api.Diagnosis
			History []api.Part `json:"history"`
		}{m, history}
		return a.show(doc, err, func() {
			a.screen.Minion(m, history)
			if more {
				a.notef("these are its newest %d jobs; --limit 0 lists all", f.limit)
			}
		})
	})
	return cmd
}
