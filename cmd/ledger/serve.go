package main

import (
	"errors"
	"log/slog"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"jobledger/internal/config"
	"jobledger/internal/keeper"
	"jobledger/internal/node"
)

func (a *app) serveCommand() *cobra.Command {
	cfg := node.Config{Silence: node.DefaultSilence, Policy: keeper.Default}
	var file string
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the API and metrics from an embedded ledger",
		Long: `Serve the API and metrics from an embedded ledger, until SIGTERM or SIGINT.

The socket ledger.sock in the data directory is open to its owner alone. TCP
needs the token in admin.token, which the first start writes there.

The directory records the redaction rules of --config. They hold for every
command that opens it, until serve is given another configuration. Retention
rules hold only while serve runs with them.`,
		Example: `  ledger serve
  ledger serve --data /srv/ledger --listen off
  ledger serve --config /etc/ledger.yaml`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if a.server != "" {
				return usage("serve runs a server and connects to none: use --listen, not --server")
			}
			if cfg.Dir, err = a.directory(); err != nil {
				return err
			}
			if cfg.Silence <= 0 || cfg.CheckpointEvery <= 0 || cfg.LiveEvents == 0 {
				return usage("--silence, --checkpoint-every and --live-events must be more than 0")
			}
			if cmd.Flags().Changed("config") {
				settings, err := config.Read(file)
				if err != nil {
					return err
				}
				cfg.Redaction = &settings.Redact
				cfg.Retention, _ = settings.Rules() // Read has checked them
			}
			if cfg.Listen == "off" {
				cfg.Listen = ""
			}
			if cfg.Logger = slog.New(slog.NewTextHandler(a.stderr, nil)); a.json {
				cfg.Logger = slog.New(slog.NewJSONHandler(a.stderr, nil))
			}
			return node.Serve(cmd.Context(), cfg)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&file, "config", "", "YAML `file` with redaction and retention rules")
	flags.Uint64Var(&cfg.LiveEvents, "live-events", cfg.LiveEvents, "`count` of events above which the oldest move from the stream to the archive")
	flags.Func("live-bytes", "`size` of the stream above which they do too (default 1GiB)", func(text string) (err error) {
		if cfg.LiveBytes, err = humanize.ParseBytes(text); err != nil || cfg.LiveBytes == 0 {
			return errors.New("give a size such as 512MiB")
		}
		return nil
	})
	flags.StringVar(&cfg.CheckpointDir, "checkpoint-dir", "", "`directory` to write signed checkpoints to (default none)")
	durationFlag(cmd, &cfg.CheckpointEvery, "checkpoint-every", "`duration` between those checkpoints (default 1h)")
	flags.StringVar(&cfg.Listen, "listen", "127.0.0.1:7420", "loopback `address` of the API, or off")
	flags.StringVar(&cfg.NATSListen, "nats-listen", "", "loopback `address` for NATS clients, who need the admin token (default none)")
	durationFlag(cmd, &cfg.Silence, "silence", "`duration` after which a silent minion is missing (default 15m)")
	flags.IntVar(&cfg.ProbeRetries, "probe-retries", 0, "find_job probes in a row that a minion may leave unanswered; -1 ignores them")
	flags.Func("sync", "`when` writes reach the disk: always, before each is acknowledged, or an interval such as 1s (default always)",
		func(text string) (err error) {
			if text == "always" {
				cfg.SyncInterval = 0
			} else if cfg.SyncInterval, err = time.ParseDuration(text); err != nil || cfg.SyncInterval <= 0 {
				return errors.New("give always, or an interval such as 1s")
			}
			return nil
		})
	return cmd
}
