package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"jobledger/internal/api"
	"jobledger/internal/api/client"
	"jobledger/projections/topology"
)

func (a *app) topologyChangeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "change FILE|-",
		Short: "Change the topology by a list of operations, all or nothing",
		Long: `Carry out a YAML or JSON list of {op, args} as one change. If any is refused,
nothing changes, and the exit code is 2. docs/reference/topology.md lists the operations.
Those that only ask are answered, and are not recorded.`,
		Example: `  echo '[{op: add_machine, args: {machine_id: web04}}]' | ledger topology change -
  ledger topology change move-db.yaml --note CHG-8`,
		Args: oneArg("file, or - for standard input"),
	}
	by := attributionFlags(cmd)
	cmd.RunE = a.withSource(func(ctx context.Context, c *client.Client, file source) error {
		ops, err := file.parse(topology.ErrInvalidArgument)
		if err != nil {
			return err
		} else if !ops.IsList() {
			return file.problem(ops.Line, topology.ErrInvalidArgument, "it is "+ops.Describe()+": write a list of {op, args}; a fleet file is for topology apply")
		}
		change := api.Change{Attribution: *by}
		for _, op := range ops.Items() {
			change.Ops = append(change.Ops, op.Pack())
		}
		changed, err := c.Change(ctx, change)
		if err != nil && api.ErrorOf(err).Operation > 0 {
			refusal := api.ErrorOf(err)
			refusal.File, refusal.Line = file.name, ops.Items()[refusal.Operation-1].Line
			return fmt.Errorf("%s:%d: %w (nothing was changed)", refusal.File, refusal.Line, refusal)
		}
		return a.show(changed, err, func() { a.screen.Changed(change.Ops, changed) })
	})
	return cmd
}
