package main

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"jobledger/internal/api"
	"jobledger/internal/api/client"
	"jobledger/internal/encoding/input"
	"jobledger/internal/encoding/msgpack"
	"jobledger/ledger"
	"jobledger/projections/topology"
)

func (a *app) topologyExportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export",
		Short: "Print the topology as a dump",
		Long: `Print the machines, services, units and relations that have been declared, as
topology import reads them. Options and commands are not in a dump: they come
from the fleet file.`,
		Example: `  ledger topology export > topology.json
  ledger topology export --at yesterday --format yaml`,
		Args: cobra.NoArgs,
	}
	format := a.formatFlag(cmd, "json", "yaml")
	f := newFilter(cmd)
	cmd.RunE = a.withPast(f, func(ctx context.Context, c *client.Client, _ []string) error {
		dump, err := c.Dump(ctx, f.query)
		return a.show(dump, err, func() {
			write := input.AppendJSON
			if *format == "yaml" {
				write = input.AppendYAML
			}
			_, _ = a.screen.Write(write(nil, dump)) // Flush reports it
		})
	})
	return cmd
}

func (a *app) topologyImportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import FILE|-",
		Short: "Replace the topology by a dump",
		Long: `Replace the whole topology, its counters too, by a dump in JSON or YAML: one that
topology export printed, or Juju 0.7's. What the dump has too keeps its options
and commands; the rest gets none. To undo an apply, apply the earlier fleet file
instead. A dump that is refused changes nothing.`,
		Example: `  ledger topology import topology.json`,
		Args:    oneArg("dump, or - for standard input"),
	}
	by := attributionFlags(cmd)
	cmd.RunE = a.withSource(func(ctx context.Context, c *client.Client, file source) error {
		root, err := file.parse(topology.ErrInvalidDump)
		if err != nil {
			return err
		}
		dump := ledger.Value(root.Pack())
		// An id that JSON cannot hold was exported with a marker.
		if marked, err := msgpack.FromMarkedJSON(file.text, api.MaxDepth); err == nil && json.Valid(file.text) {
			dump = marked
		}
		ask, _ := ledger.ValueOf(map[string]any{"op": "dump"}) // these always encode
		op, _ := ledger.ValueOf(map[string]any{"op": "parse", "args": map[string]any{"data": dump}})
		changed, err := c.Change(ctx, api.Change{Attribution: *by, Ops: []ledger.Value{ask, op}})
		if err != nil && api.ErrorOf(err).Operation > 0 {
			refusal := api.ErrorOf(err)
			refusal.File, refusal.Operation, refusal.Message = file.name, 0, strings.TrimPrefix(refusal.Message, "operation 2: ")
			return fmt.Errorf("%s: %w (nothing was changed)", file.name, refusal)
		}
		results := changed.Results
		changed.Results = nil
		return a.show(changed, err, func() {
			a.screen.Changed(nil, changed)
			a.screen.Imported(results[0], dump)
		})
	})
	return cmd
}
