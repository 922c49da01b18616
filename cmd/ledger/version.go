package main

import (
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"jobledger/embedded"
)

// version is what the Go toolchain stamped: a tag, or one made from the commit.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			doc := map[string]string{"version": version(), "go": runtime.Version(), "nats_server": embedded.NATSVersion}
			return a.show(doc, nil, func() {
				a.screen.Linef("ledger %s (%s, nats-server %s)", doc["version"], doc["go"], doc["nats_server"])
			})
		},
	}
}
