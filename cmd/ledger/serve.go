package main

import (
	"cmp"
	"fmt"
	"log/slog"
	"math"
	"os"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"jobledger/internal/daemon"
)

func (a *app) serveCommand() *cobra.Command {
	cfg := daemon.Default
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the page, the API and metrics, from an embedded ledger or a NATS cluster",
		Long: `Serve the page, the API and metrics until SIGTERM or SIGINT. The ledger is embedded,
unless --nats names a cluster: all servers on one are the same ledger.

It prints a link that signs one browser in to the page, within an hour. With
--demo, that shows a simulated fleet from a temporary directory.

The socket ledger.sock in the data directory is open to its owner. TCP needs a
token: the one that the first start writes to admin.token there, or one from
'ledger token create'.

Each flag can also come from a variable, as --tls-cert from LEDGER_TLS_CERT, or
else from a key in the --config file, as tls-cert.

The directory records the redaction rules of --config. They hold for every
command that opens it, and so do those that a restore has brought, until serve
is given another redact section. Retention rules hold only while serve runs
with them.`,
		Example: `  ledger serve
  ledger serve --demo
  ledger serve --config /etc/ledger/ledger.yaml
  ledger serve --nats nats://n1,nats://n2,nats://n3 --replicas 3 --nats-creds ledger.creds \
    --nats-monitor http://n1:8222,http://n2:8222,http://n3:8222`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if a.server != "" {
				return usage("serve runs a server and connects to none: use --listen, not --server")
			}
			var typed []*pflag.Flag
			cmd.Flags().Visit(func(f *pflag.Flag) { typed = append(typed, f) })
			if err := readSettings(cmd.Flags(), &cfg); err != nil {
				return err
			}
			if cfg.Simulated {
				cfg, err = demoConfig(cfg, typed)
			} else {
				cfg.Dir, err = a.directory()
			}
			if err != nil {
				return err
			}
			if cfg.Silence <= 0 || cfg.SilentAfter <= 0 || cfg.CheckpointEvery <= 0 || cfg.LiveEvents == 0 {
				return usage("--silence, --silent-after, --checkpoint-every and --live-events must be more than 0")
			} else if cfg.Memory != 0 && cfg.Memory < leastMemory {
				return usage("--memory must be at least %d MiB", leastMemory>>20)
			}
			if cfg.Listen == "off" {
				cfg.Listen = ""
			}
			opts := &slog.HandlerOptions{}
			if cfg.Simulated {
				opts.Level = slog.LevelWarn // so that the link stands alone
			}
			cfg.Logger = slog.New(slog.NewTextHandler(a.stderr, opts))
			if a.json {
				cfg.Logger = slog.New(slog.NewJSONHandler(a.stderr, opts))
			}
			cfg.Memory, cfg.Cluster.Relaxed = limitMemory(cfg.Memory), cfg.SyncInterval != 0
			cfg.Started = a.announce
			if cfg.Simulated {
				return a.serveDemo(cmd.Context(), cfg)
			}
			return daemon.Serve(cmd.Context(), cfg)
		},
	}
	serveFlags(cmd, &cfg)
	return cmd
}

// announce prints the link to the page. Nobody need be there to read it.
func (a *app) announce(link string) {
	if a.json {
		_ = writeJSON(a.stdout, map[string]string{"link": link})
	} else {
		_, _ = fmt.Fprintln(a.stdout, "Open the page (this link works once):", link)
	}
}

const leastMemory = 256 << 20

// limitMemory returns the memory that the process may use, and has Go collect its
// garbage in time. What is left over is for the files that the system caches.
func limitMemory(given uint64) uint64 {
	var told uint64
	if limit := debug.SetMemoryLimit(-1); limit != math.MaxInt64 {
		told = uint64(limit)
	}
	capped, _ := memlimit.FromCgroup() // 0 if there is no limit
	machine, _ := memlimit.FromSystem()
	memory := max(cmp.Or(given, told, min(cmp.Or(capped, machine), machine), 1<<30), leastMemory)
	if told == 0 || given != 0 {
		debug.SetMemoryLimit(int64(memory / 4 * 3))
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(50)
		ballast = make([]byte, min(memory/16, 128<<20))
	}
	return memory
}

// With the ballast, garbage grows to half of the heap plus 64 MiB: a large heap does not
// double, and a small one is not collected all the time. Untouched, it takes no memory.
var ballast []byte //nolint:unused // it counts by being there
