package main

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"

	"jobledger/internal/api/client"
	"jobledger/internal/daemon"
	"jobledger/internal/source/demo"
	"jobledger/internal/storage/datadir"
	"jobledger/projections/job"
)

// demoFlags are those that a demo takes. The rest are for a real ledger, which
// made-up jobs must never reach.
var demoFlags = []string{"demo", "config", "json", "listen", "tls-cert", "tls-key", "allow-plaintext", "memory"}

// demoConfig returns a demo's settings. Typed are the flags of the command line:
// variables and the file may be meant for another server, and are passed over.
func demoConfig(given daemon.Config, typed []*pflag.Flag) (daemon.Config, error) {
	cfg := daemon.Default
	// It must not take the port at which a master expects the real one.
	cfg.Listen = "127.0.0.1:0"
	for _, f := range typed {
		if !slices.Contains(demoFlags, f.Name) {
			return cfg, usage("--demo runs by itself in a temporary directory: leave out --%s", f.Name)
		} else if f.Name == "listen" {
			cfg.Listen = given.Listen
		}
	}
	if cfg.Listen == "off" {
		return cfg, usage("--demo is there to show the page: give --listen an address, or leave it out")
	}
	cfg.TLSCert, cfg.TLSKey, cfg.Plaintext, cfg.Memory = given.TLSCert, given.TLSKey, given.Plaintext, given.Memory
	// However long it is left running, it stays small.
	cfg.Retention = []job.RetentionRule{{Fun: "*", Keep: 48 * time.Hour}}
	cfg.Simulated, cfg.SyncInterval = true, time.Second
	return cfg, nil
}

// serveDemo serves a simulated fleet from a directory that it then deletes.
func (a *app) serveDemo(ctx context.Context, cfg daemon.Config) (err error) {
	if cfg.Dir, err = os.MkdirTemp("", "ledger-demo-"); err != nil {
		return usage("%v: set TMPDIR to a directory that can be written", err)
	}
	defer os.RemoveAll(cfg.Dir)
	c, err := client.New("unix://"+filepath.Join(cfg.Dir, datadir.Socket), "")
	if err != nil {
		return err
	}
	defer c.Close()
	tasks, ctx := errgroup.WithContext(ctx)
	fleet := demo.New(c)
	cfg.Timeline = fleet
	cfg.Started = func(link string) {
		tasks.Go(func() error {
			err := fleet.Start(ctx)
			if ctx.Err() != nil {
				return nil
			} else if err != nil {
				return err
			}
			a.announce(link)
			a.notef("this fleet is simulated, and is deleted when you stop it; try also: ledger --data %s job list", cfg.Dir)
			return fleet.Run(ctx)
		})
	}
	tasks.Go(func() error { return daemon.Serve(ctx, cfg) })
	return tasks.Wait()
}
