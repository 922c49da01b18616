package main

import (
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"jobledger/embedded"
	"jobledger/internal/api"
)

// commit is what the Go toolchain stamped, which it does only when it builds in a checkout.
func commit() (id string) {
	info, _ := debug.ReadBuildInfo() // every binary of a module has it
	for _, s := range info.Settings {
		switch {
		case s.Key == "vcs.revision":
			id = s.Value[:min(len(s.Value), 12)] + id
		case s.Key == "vcs.modified" && s.Value == "true":
			id += "+dirty"
		}
	}
	return id
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version, and the commit that it was built from",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			doc := map[string]string{"version": api.Version, "go": runtime.Version(), "nats_server": embedded.NATSVersion}
			built := doc["go"]
			if id := commit(); id != "" {
				doc["commit"], built = id, "commit "+id+", "+built
			}
			return a.show(doc, nil, func() { a.screen.Linef("ledger %s (%s, nats-server %s)", api.Version, built, doc["nats_server"]) })
		},
	}
}
