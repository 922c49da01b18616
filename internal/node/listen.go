package node

import (
	"cmp"
	"crypto/tls"
	"log/slog"
	"net"
	"os"
	"os/user"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/netutil"

	"jobledger/internal/cluster"
)

// check refuses settings that contradict each other, or would send a token in the clear.
func (cfg Config) check() error {
	clustered := cfg.Cluster.URLs != ""
	switch {
	case (cfg.TLSCert == "") != (cfg.TLSKey == ""):
		return invalid("give --tls-cert and --tls-key together")
	case cfg.Listen != "" && !isLoopback(cfg.Listen) && cfg.TLSCert == "" && !cfg.Plaintext:
		return invalid("--listen %q is not a loopback address and port, so tokens and results would travel in the clear: "+
			"give --tls-cert and --tls-key, or --allow-plaintext", cfg.Listen)
	case cfg.NATSListen != "" && !isLoopback(cfg.NATSListen):
		return invalid("--nats-listen %q is not a loopback address and port, such as 127.0.0.1:4222: for other hosts, run NATS itself and use --nats", cfg.NATSListen)
	case clustered && (cfg.NATSListen != "" || cfg.MinFree != 0):
		return invalid("--nats-listen and --min-free are for the embedded NATS: leave them out with --nats")
	case !clustered && (cfg.Replicas > 1 || cfg.Cluster != cluster.Options{Relaxed: cfg.Cluster.Relaxed}):
		return invalid("--replicas and the other --nats-… settings need the servers' URLs in --nats")
	case cfg.Replicas < 0 || cfg.Replicas > 5:
		return invalid("--replicas must be from 1 to 5")
	}
	return nil
}

func isLoopback(addr string) bool {
	host, _, err := net.SplitHostPort(addr)
	return err == nil && (host == "localhost" || net.ParseIP(host).IsLoopback())
}

// listen returns the API's listener and its URL.
func (cfg Config) listen() (net.Listener, string, error) {
	certs := &certificates{cert: cfg.TLSCert, key: cfg.TLSKey, logger: cfg.Logger}
	if cfg.TLSCert != "" {
		if err := certs.load(); err != nil {
			return nil, "", invalid("--tls-cert and --tls-key must be a certificate and its key, in PEM: %v", err)
		}
	}
	l, err := net.Listen("tcp", cfg.Listen)
	if err != nil {
		return nil, "", invalid("%v: free that address, or choose another with --listen", err)
	}
	if l = netutil.LimitListener(l, maxConns); cfg.TLSCert == "" {
		return l, "http://" + l.Addr().String(), nil
	}
	return tls.NewListener(l, &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: certs.get}), "https://" + l.Addr().String(), nil
}

// reachable returns a URL with the host's name in place of an address that stands for all.
func reachable(base string) string {
	scheme, address, _ := strings.Cut(base, "://")
	host, port, _ := net.SplitHostPort(address) // it is a listener's
	if net.ParseIP(host).IsUnspecified() {
		name, _ := os.Hostname()
		host = cmp.Or(name, "localhost")
	}
	return scheme + "://" + net.JoinHostPort(host, port)
}

// certificates reads its files again now and then, so that a renewal needs no restart.
type certificates struct {
	cert, key string
	logger    *slog.Logger

	mu      sync.Mutex
	current *tls.Certificate
	loaded  time.Time
}

const reloadTime = time.Minute

func (c *certificates) load() error {
	pair, err := tls.LoadX509KeyPair(c.cert, c.key)
	if c.loaded = time.Now(); err == nil {
		c.current = &pair
	}
	return err
}

func (c *certificates) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.loaded) > reloadTime {
		if err := c.load(); err != nil {
			c.logger.Warn("cannot read the certificate again, and keeps the old one", "error", err)
		}
	}
	return c.current, nil
}

// groupID returns the id of a group that is given by its name or its number.
func groupID(name string) (int, error) {
	group, err := user.LookupGroup(name)
	if err == nil {
		name = group.Gid
	}
	gid, notNumber := strconv.Atoi(name)
	if notNumber != nil {
		return 0, invalid("--socket-group: %v", cmp.Or(err, notNumber))
	}
	return gid, nil
}
