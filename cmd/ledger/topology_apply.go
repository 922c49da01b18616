package main

import (
	"context"

	"github.com/spf13/cobra"

	"jobledger/internal/api"
	"jobledger/internal/api/client"
)

func (a *app) topologyApplyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply FILE|-",
		Short: "Bring the topology in line with a fleet file",
		Long: `Record how a fleet file differs from the topology, as one change. The second time
it does nothing. What the file does not have is kept and named, unless you give
--prune. It runs nothing on any minion: that is for salt-run ledger.rollout.`,
		Example: `  ledger topology apply docs/examples/fleet.yaml
  ledger topology apply fleet.yaml --prune --note 'CHG-7: retire web03'`,
		Args: oneArg("fleet file"),
	}
	change, prune := attributionFlags(cmd), cmd.Flags().Bool("prune", false, pruneHelp)
	cmd.RunE = a.withSource(func(ctx context.Context, c *client.Client, file source) error {
		applied, err := c.Apply(ctx, api.FleetFile{Attribution: *change, File: file.name, Text: string(file.text), Prune: *prune})
		a.warn(applied.Warnings)
		return a.show(applied, err, func() { a.screen.Applied(applied) })
	})
	return cmd
}
