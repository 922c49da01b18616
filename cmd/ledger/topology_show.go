package main

import (
	"context"

	"github.com/spf13/cobra"

	"jobledger/internal/api/client"
	"jobledger/internal/ui/terminal"
)

func (a *app) topologyShowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show",
		Short: "Show services, units and machines, and how they stand",
		Long: `Show the services, each unit's latest verdict, what depends on whatever fails,
and the machines: those that are declared, and every minion that a job has shown.
A large fleet is cut to fit a screen, failures first.

It exits 0 whatever fails.`,
		Example: `  ledger topology show
  ledger topology show --at yesterday --full
  ledger topology show --format dot | dot -Tsvg > fleet.svg`,
		Args: cobra.NoArgs,
	}
	format, full := a.formatFlag(cmd, "table", "dot", "mermaid"), cmd.Flags().Bool("full", false, "list every unit and machine")
	f := newFilter(cmd)
	cmd.RunE = a.withPast(f, func(ctx context.Context, c *client.Client, _ []string) error {
		o, err := c.Overview(ctx, f.query)
		return a.show(o, err, func() {
			switch {
			case *format == "dot":
				a.screen.Dot(o)
			case *format == "mermaid":
				a.screen.Mermaid(o)
			case *full:
				a.screen.Overview(o, terminal.Full)
			default:
				a.screen.Overview(o, terminal.Auto)
			}
			if len(o.Services) == 0 {
				a.notef("no services are declared in %s; declare some with: ledger topology apply FILE", a.where)
			}
		})
	})
	return cmd
}
