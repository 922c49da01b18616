package main

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"jobledger/internal/api"
	"jobledger/internal/client"
	"jobledger/internal/pack"
	"jobledger/internal/planner"
)

func (a *app) topologyPlanCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan FILE|-",
		Short: "Show what a fleet file asks for, and what it would change",
		Long: `Show the order of a fleet file's services, where each runs, and how that differs
from the topology. It changes nothing. With --json it also gives each instance's
options and dependencies.`,
		Example: `  ledger topology plan docs/examples/fleet.yaml
  ledger topology plan fleet.yaml --prune --json`,
		Args: one("fleet file"),
	}
	prune := cmd.Flags().Bool("prune", false, "plan to "+pruneHelp)
	cmd.RunE = a.withClient(func(ctx context.Context, c *client.Client, args []string) error {
		file, err := a.readSource(args[0])
		if err != nil {
			return err
		}
		// The instances can be far larger than the file, so they are worked out here.
		plan, err := planner.Make(file.name, file.text)
		if err != nil {
			return err
		}
		a.warn(plan.Warnings)
		applied, err := c.Plan(ctx, api.FleetFile{File: file.name, Text: string(file.text), Prune: *prune})
		if err != nil {
			return err
		}
		a.warn(slices.DeleteFunc(slices.Clone(applied.Warnings), func(w planner.Problem) bool { return slices.Contains(plan.Warnings, w) }))
		if !a.json {
			a.screen.Plan(plan, applied)
			return nil
		}
		more, err := pack.Marshal(applied)
		plan.WriteJSON(a.screen.Writer, pack.Set(more, "changed", nil))
		return err
	})
	return cmd
}
