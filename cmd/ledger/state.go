package main

import (
	"context"
	"net/url"
	"slices"

	"github.com/spf13/cobra"

	"jobledger/internal/api"
	"jobledger/internal/api/client"
)

func (a *app) stateListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List each state across the fleet",
		Long: `List each state across the fleet, and count the minions on which it is failing,
has drifted or flaps. Those that are wrong on the most minions come first.

--failing, --drifted, --flapping and --slow each add to the list.`,
		Example: `  ledger state list --flapping
  ledger state list --slow --limit 10`,
		Args: cobra.NoArgs,
	}
	f := a.listFilter(cmd, 0)
	f.toggle("failing", "only", "failing", "only states that are failing somewhere")
	f.toggle("drifted", "only", "drifted", "only states that a test run would change")
	f.toggle("flapping", "only", "flapping", "only states that change on most runs, or keep going between pass and fail")
	f.toggle("slow", "only", "slow", "the slowest states, by duration, with how that has moved")
	f.text("state", "state", "only states whose id matches this `glob`")
	f.text("sls", "sls", "only states from SLS files that match this `glob`")
	f.text("minion", "minion", "count only the minions with this `id` or glob")
	cmd.RunE = a.withPast(f, func(ctx context.Context, c *client.Client, _ []string) error {
		table := func(all []api.FleetState) { a.screen.States(all, slices.Contains(f.query["only"], "slow")) }
		err := printList(a, f, c.States(ctx, f.query, f.oneMore()), table, "no states match")
		if err == nil && !a.json && slices.Contains(f.query["only"], "failing") {
			a.noteWholeFailures(ctx, c, f.at)
		}
		return err
	})
	return cmd
}

// noteWholeFailures tells of the failures that belong to no state, such as a render error.
func (a *app) noteWholeFailures(ctx context.Context, c *client.Client, at url.Values) {
	for cause, err := range c.Causes(ctx, at, 0) {
		if err == nil && cause.State == "" {
			a.notef("some runs have failed as a whole, before any state; see ledger minion list --failing --by-cause")
			return
		}
	}
}

func (a *app) stateShowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show ID",
		Short: "Show one state on each minion, with its recent history",
		Long: `Show how the states with an id stand on each minion, since when, and how their
last ten runs went. Failures come first.`,
		Example: `  ledger state show nginx
  ledger state show /etc/motd --minion 'web*' --json`,
		Args: oneArg("state id"),
	}
	f := a.listFilter(cmd, 0)
	f.text("minion", "minion", "only the minions with this `id` or glob")
	cmd.RunE = a.withPast(f, func(ctx context.Context, c *client.Client, args []string) error {
		return printList(a, f, c.State(ctx, args[0], f.query, f.oneMore()), a.screen.State, "no minion has it")
	})
	return cmd
}
