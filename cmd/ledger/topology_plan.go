package main

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"jobledger/internal/api"
	"jobledger/internal/api/client"
	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/fleet/plan"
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
		Args: oneArg("fleet file"),
	}
	prune := cmd.Flags().Bool("prune", false, "plan to "+pruneHelp)
	cmd.RunE = a.withSource(func(ctx context.Context, c *client.Client, file source) error {
		// The instances can be far larger than the file, so they are worked out here.
		planned, err := plan.Make(file.name, file.text)
		if err != nil {
			return err
		}
		a.warn(planned.Warnings)
		applied, err := c.Plan(ctx, api.FleetFile{File: file.name, Text: string(file.text), Prune: *prune})
		if err != nil {
			return err
		}
		a.warn(slices.DeleteFunc(slices.Clone(applied.Warnings), func(w api.Problem) bool { return slices.Contains(planned.Warnings, w) }))
		if !a.json {
			a.screen.Plan(planned, applied)
			return nil
		}
		more, err := msgpack.Marshal(applied)
		planned.WriteJSON(a.screen.Writer, msgpack.Set(more, "changed", nil))
		return err
	})
	return cmd
}
