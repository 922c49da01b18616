package main

import (
	"errors"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"jobledger/internal/daemon"
	"jobledger/internal/encoding/input"
)

func serveFlags(cmd *cobra.Command, cfg *daemon.Config) {
	flags := cmd.Flags()
	flags.String("config", "", "YAML `file` with any of these flags, rules for redaction and retention, and receivers to notify")
	flags.StringVar(&cfg.Listen, "listen", "127.0.0.1:7420", "`address` of the page and the API, or off")
	flags.Func("page-url", "`URL` at which people reach the page, for links in notifications (default that of --listen)", func(text string) error {
		cfg.PageURL = text
		if u, err := url.Parse(text); err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.User != nil || strings.ContainsAny(text, "?#<> ") {
			return errors.New("give an address without a login or a query, such as https://ledger.example.org")
		}
		return nil
	})
	flags.BoolVar(&cfg.Simulated, "demo", false, "run a simulated fleet in a temporary directory, on a free port unless --listen is given")
	flags.StringVar(&cfg.TLSCert, "tls-cert", "", "`file` with the API's certificate, which you can replace while the server runs")
	flags.StringVar(&cfg.TLSKey, "tls-key", "", "`file` with the key of --tls-cert")
	flags.BoolVar(&cfg.Plaintext, "allow-plaintext", false, "listen beyond loopback without TLS")
	flags.StringVar(&cfg.SocketGroup, "socket-group", "", "`group` that may use the socket, with the role write")
	sizeFlag(cmd, &cfg.Memory, "memory", "`size` of memory to stay within (default GOMEMLIMIT, the cgroup's limit or the machine's)")

	flags.StringVar(&cfg.Cluster.URLs, "nats", "", "`URLs` of NATS servers, the nearest first, in place of the embedded one")
	flags.IntVar(&cfg.Replicas, "replicas", 0, "`count` of copies that the streams must have (default 3 on a cluster)")
	flags.StringVar(&cfg.Cluster.Domain, "nats-domain", "", "JetStream `domain`")
	flags.StringVar(&cfg.Cluster.Creds, "nats-creds", "", "`file` with a NATS user's JWT and seed")
	flags.StringVar(&cfg.Cluster.NKey, "nats-nkey", "", "`file` with a NATS user's seed")
	flags.StringVar(&cfg.Cluster.User, "nats-user", "", "`name` of a NATS user")
	flags.StringVar(&cfg.Cluster.Password, "nats-password", "", "`password` of --nats-user; other users can see a flag, so prefer the variable or the file")
	flags.StringVar(&cfg.Cluster.Token, "nats-token", "", "NATS `token`; other users can see a flag, so prefer the variable or the file")
	flags.StringVar(&cfg.Cluster.CA, "nats-ca", "", "`file` with the authority of NATS's certificates")
	flags.StringVar(&cfg.Cluster.Cert, "nats-cert", "", "`file` with a client certificate for NATS")
	flags.StringVar(&cfg.Cluster.Key, "nats-key", "", "`file` with the key of --nats-cert")
	flags.StringVar(&cfg.Cluster.Monitors, "nats-monitor", "", "`URLs` of every NATS server's monitoring port, to check that each syncs every write")

	flags.StringVar(&cfg.NATSListen, "nats-listen", "", "loopback `address` for clients of the embedded NATS, who need an active admin.token (default none)")
	sizeFlag(cmd, &cfg.MinFree, "min-free", "`size` of free disk below which the embedded ledger refuses writes (default 5%, at most 256MiB)")
	flags.Func("sync", "`when` writes reach the disk: always, before each is acknowledged, or an interval such as 1s (default always)",
		func(text string) (err error) {
			if text == "always" {
				cfg.SyncInterval = 0
			} else if cfg.SyncInterval, err = time.ParseDuration(text); err != nil || cfg.SyncInterval <= 0 {
				return errors.New("give always, or an interval such as 1s")
			}
			return nil
		})

	flags.Uint64Var(&cfg.LiveEvents, "live-events", cfg.LiveEvents, "`count` of events above which the oldest move from the stream to the archive")
	sizeFlag(cmd, &cfg.LiveBytes, "live-bytes", "`size` of the stream above which the oldest events move to the archive (default 1GiB)")
	flags.StringVar(&cfg.CheckpointDir, "checkpoint-dir", "", "`directory` to write signed checkpoints to (default none)")
	durationFlag(cmd, &cfg.CheckpointEvery, "checkpoint-every", "`duration` between the checkpoints in --checkpoint-dir (default 1h)")
	sizeFlag(cmd, &cfg.Check.Rate, "check-rate", "`size` that the background check for damage may read each second (default 4MiB)")
	durationFlag(cmd, &cfg.Check.Every, "check-every", "least `duration` between the background check's rounds over one stream (default 1m)")
	durationFlag(cmd, &cfg.Silence, "silence", "`duration` after which a minion that is silent in a job is missing (default 15m)")
	durationFlag(cmd, &cfg.SilentAfter, "silent-after", "`duration` without any answer after which status and metrics count a minion as silent (default 24h)")
	flags.IntVar(&cfg.ProbeRetries, "probe-retries", 0, "find_job probes in a row that a minion may leave unanswered; -1 ignores them")
}

// readSettings gives each flag that was left out its variable, or else its key in the file.
func readSettings(flags *pflag.FlagSet, cfg *daemon.Config) (err error) {
	var names []string
	flags.VisitAll(func(f *pflag.Flag) {
		if f.Name == "help" || f.Name == "server" {
			return
		} else if f.Name != "config" {
			names = append(names, f.Name)
		}
		variable := "LEDGER_" + strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))
		if value := os.Getenv(variable); value != "" && !f.Changed && err == nil {
			err = setFlag(flags, f.Name, value, variable)
		}
	})
	if err != nil || !flags.Changed("config") {
		return err
	}
	path := flags.Lookup("config").Value.String()
	file, err := daemon.ReadConfig(path, names...)
	for _, name := range names {
		if s, ok := file.Flags[name]; ok && !flags.Changed(name) && err == nil {
			err = setFlag(flags, name, s.Value, path+": line "+strconv.Itoa(s.Line))
		} else if ok && s.Value != flags.Lookup(name).Value.String() {
			cfg.Overridden = append(cfg.Overridden, name)
		}
	}
	if file.HasRedact {
		cfg.Redaction = &file.Redact
	}
	cfg.FileChanged = file.Changed
	cfg.Retention, _ = file.Rules() // ReadConfig has checked them
	if err == nil {
		cfg.Receivers, err = file.Receivers()
	}
	return err
}

func setFlag(flags *pflag.FlagSet, name, value, where string) error {
	if on, ok := input.String(value).Bool(); ok && flags.Lookup(name).Value.Type() == "bool" {
		value = strconv.FormatBool(on)
	}
	if err := flags.Set(name, value); err != nil {
		return usage("%s: %v", where, err)
	}
	return nil
}
