package main

import (
	"context"

	"github.com/spf13/cobra"

	"jobledger/internal/api"
	"jobledger/internal/api/client"
)

func (a *app) topologyTargetsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "targets SERVICE|UNIT",
		Short: "Print the machines of a service or a unit, for salt -L",
		Long: `Print the machines of a service or a unit, with commas. A subordinate's machine is
its principal's. The cluster may be left out where only one has such a service.

It exits 3 if there is no machine, so that a script does not go on with none.`,
		Example: `  salt -L "$(ledger topology targets prod:web)" test.ping
  ledger topology targets prod:web/0 --at 2d`,
		Args: oneArg("service or unit"),
	}
	f := newFilter(cmd)
	cmd.RunE = a.withPast(f, func(ctx context.Context, c *client.Client, args []string) error {
		targets, err := c.Targets(ctx, args[0], f.query)
		if err != nil {
			return err
		} else if len(targets.Minions) == 0 {
			return api.Errorf(api.NotFound, "%s runs on no machine: place it first", targets.Name)
		}
		return a.showTargets(targets, targets.Minions)
	})
	return cmd
}
