package daemon

import (
	"cmp"
	"log/slog"
	"net"
	"os/user"
	"strconv"
	"time"

	"jobledger/internal/api"
	"jobledger/internal/daemon/maintenance"
	"jobledger/internal/notify"
	"jobledger/internal/storage/streams"
	"jobledger/internal/ui/web"
	"jobledger/ledger"
)

// check refuses settings that contradict each other, or would send a token in the clear.
func (cfg Config) check() error {
	clustered := cfg.Cluster.URLs != ""
	switch {
	case (cfg.TLSCert == "") != (cfg.TLSKey == ""):
		return api.Errorf(api.Invalid, "give --tls-cert and --tls-key together")
	case cfg.Listen != "" && !isLoopback(cfg.Listen) && cfg.TLSCert == "" && !cfg.Plaintext:
		return api.Errorf(api.Invalid, "--listen %q is not a loopback address and port, so tokens and results would travel in the clear: "+
			"give --tls-cert and --tls-key, or --allow-plaintext", cfg.Listen)
	case cfg.NATSListen != "" && !isLoopback(cfg.NATSListen):
		return api.Errorf(api.Invalid, "--nats-listen %q is not a loopback address and port, such as 127.0.0.1:4222: for other hosts, run NATS itself and use --nats", cfg.NATSListen)
	case clustered && (cfg.NATSListen != "" || cfg.MinFree != 0):
		return api.Errorf(api.Invalid, "--nats-listen and --min-free are for the embedded NATS: leave them out with --nats")
	case !clustered && (cfg.Replicas > 1 || cfg.Cluster != streams.ClusterOptions{Relaxed: cfg.Cluster.Relaxed}):
		return api.Errorf(api.Invalid, "--replicas and the other --nats-… settings need the servers' URLs in --nats")
	case cfg.Replicas < 0 || cfg.Replicas > 5:
		return api.Errorf(api.Invalid, "--replicas must be from 1 to 5")
	}
	return nil
}

func isLoopback(addr string) bool {
	host, _, err := net.SplitHostPort(addr)
	return err == nil && (host == "localhost" || net.ParseIP(host).IsLoopback())
}

// groupID returns the id of a group that is given by its name or its number.
func groupID(name string) (int, error) {
	group, err := user.LookupGroup(name)
	if err == nil {
		name = group.Gid
	}
	gid, notNumber := strconv.Atoi(name)
	if notNumber != nil {
		return 0, api.Errorf(api.Invalid, "--socket-group: %v", cmp.Or(err, notNumber))
	}
	return gid, nil
}

// Config says how to run a ledger.
type Config struct {
	Dir string
	// Cluster, if it has URLs, takes the place of the embedded NATS.
	Cluster  streams.ClusterOptions
	Replicas int
	// SyncInterval, NATSListen and MinFree are for the embedded NATS. With a
	// MinFree of 0, the disk's size decides.
	SyncInterval time.Duration
	NATSListen   string
	MinFree      uint64

	// Listen is the API's address, or empty for none. Beyond loopback it needs
	// TLSCert and TLSKey, or Plaintext.
	Listen, TLSCert, TLSKey string
	Plaintext               bool
	// SocketGroup is a group that may use the socket as a master does.
	SocketGroup string
	// Memory is the bytes that the process may use, or 0 if that is not known.
	Memory uint64

	// Silence and ProbeRetries are those of [job.Timeouts].
	Silence      time.Duration
	ProbeRetries int
	maintenance.Policy
	// Redaction, if not nil, replaces the rules that the directory records.
	Redaction *ledger.Redaction
	// Receivers get notifications, whose links start with PageURL, or else with the address of Listen.
	Receivers []notify.Receiver
	PageURL   string
	// FileChanged, if set, reports whether the configuration file differs from what was read.
	FileChanged func() bool
	// Overridden are the keys of that file whose place a flag or a variable has taken.
	Overridden []string
	Logger     *slog.Logger

	// Started, if set, gets a link that signs in to the page, once that is served.
	Started func(link string)
	// Simulated and Timeline are those of [web.Parts].
	Simulated bool
	Timeline  web.Timeline

	certificate     *certificate // nil without TLS
	adminToken      string
	replaceRestored bool
}

// describe adds to a server's document when its certificate ends, and what its files say that it does not run with.
func (cfg Config) describe(doc *api.Server) {
	unapplied := func(what, fix string) { doc.Unapplied = append(doc.Unapplied, api.Unapplied{What: what, Fix: fix}) }
	if cfg.FileChanged != nil && cfg.FileChanged() {
		unapplied("The configuration file has changed since the server started.", "Run: systemctl restart ledger")
	}
	for _, key := range cfg.Overridden {
		unapplied("The configuration file sets "+key+", but a flag or a variable overrides that.",
			"Remove one of the two, and restart the server. To see the service's flags, run: systemctl cat ledger")
	}
	if cfg.certificate != nil {
		pair, failure := cfg.certificate.get()
		doc.CertificateExpires = api.TimeOf(pair.Leaf.NotAfter)
		if failure != "" {
			unapplied("The server cannot read its certificate again, and presents the old one: "+failure+".",
				"Put a certificate and its key there, and let the server's user read both.")
		}
	}
}

// Default is the configuration of an operator who says nothing.
var Default = Config{Silence: 15 * time.Minute, Policy: maintenance.Default}
