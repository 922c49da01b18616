package streams

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"jobledger/internal/errs"
)

// ClusterOptions say where NATS is, and how to be let in. Paths are those of files.
type ClusterOptions struct {
	// URLs have commas between them, and are tried in their order.
	URLs           string
	Domain         string
	User, Password string
	Token          string
	Creds, NKey    string
	CA, Cert, Key  string
	// Monitors are the URLs of the servers' HTTP monitoring, with commas.
	Monitors string
	// Relaxed accepts servers that are not known to sync each write.
	Relaxed bool
}

// A Cluster is a connection to NATS servers that somebody else runs. It comes back by itself.
type Cluster struct {
	js jetstream.JetStream
}

// ErrStarting reports what a cluster that is still starting would explain too.
var ErrStarting = errors.New("NATS is not ready")

func misconfigured(format string, args ...any) error {
	return fmt.Errorf("%w: %s", errs.ErrInvalid, fmt.Sprintf(format, args...))
}

// Connect makes one attempt. It fails with [ErrStarting] if another is worth it.
func Connect(ctx context.Context, o ClusterOptions, logger *slog.Logger) (*Cluster, error) {
	options, err := o.credentials()
	if err != nil {
		return nil, err
	}
	conn, err := nats.Connect(o.URLs, append(options,
		nats.Name("ledger"), nats.DontRandomize(), nats.Timeout(2*time.Second),
		nats.MaxReconnects(-1), nats.ReconnectWait(250*time.Millisecond), nats.IgnoreAuthErrorAbort(), nats.NoCallbacksAfterClientClose(),
		// A server that hangs is left within three seconds.
		nats.PingInterval(time.Second), nats.MaxPingsOutstanding(2), nats.FlusherTimeout(3*time.Second),
		// A write that is held back would arrive after its writer has given up.
		nats.ReconnectBufSize(-1),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			if err != nil { // else it is moving
				logger.Warn("disconnected from NATS", "error", err)
			}
		}),
		nats.ReconnectHandler(func(c *nats.Conn) { logger.Info("connected to NATS", "server", c.ConnectedServerName()) }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { logger.Warn("NATS", "error", err) }),
	)...)
	if err != nil {
		return nil, o.explain(err)
	}
	c := &Cluster{}
	if o.Domain == "" {
		c.js, err = jetstream.New(conn)
	} else {
		c.js, err = jetstream.NewWithDomain(conn, o.Domain)
	}
	if err == nil {
		c.js, err = watchElections(c.js)
	}
	if err == nil {
		err = c.check(ctx, o, logger)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return c, nil
}

func (o ClusterOptions) credentials() (options []nats.Option, _ error) {
	for flag, path := range map[string]string{"creds": o.Creds, "nkey": o.NKey, "ca": o.CA, "cert": o.Cert, "key": o.Key} {
		if _, err := os.ReadFile(path); path != "" && err != nil {
			return nil, misconfigured("--nats-%s: %v", flag, err)
		}
	}
	switch {
	case (o.Cert == "") != (o.Key == ""):
		return nil, misconfigured("give --nats-cert and --nats-key together")
	case strings.ContainsAny(o.Domain, ".*> "):
		return nil, misconfigured("--nats-domain is one word, as in jetstream { domain } in NATS's configuration")
	case o.Password != "" && o.User == "":
		return nil, misconfigured("--nats-password needs --nats-user")
	case o.Creds != "" && o.NKey != "":
		return nil, misconfigured("give --nats-creds or --nats-nkey, not both")
	case o.Creds != "":
		options = append(options, nats.UserCredentials(o.Creds))
	case o.NKey != "":
		seed, err := nats.NkeyOptionFromSeed(o.NKey)
		if err != nil {
			return nil, misconfigured("--nats-nkey must be a file with a user's seed: %v", err)
		}
		options = append(options, seed)
	}
	if o.CA != "" {
		options = append(options, nats.RootCAs(o.CA))
	}
	if o.Cert != "" {
		options = append(options, nats.ClientCert(o.Cert, o.Key))
	}
	return append(options, nats.UserInfo(o.User, o.Password), nats.Token(o.Token)), nil
}

// explain sorts a failure to connect. It never repeats a URL, which may hold a password.
func (o ClusterOptions) explain(err error) error {
	_, badURL := errors.AsType[*url.Error](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, unreachable := errors.AsType[net.Error](err)
	switch text := strings.ToLower(err.Error()); {
	case badURL:
		return misconfigured("--nats must be URLs such as nats://HOST:4222, with commas")
	case strings.Contains(text, "authorization"), strings.Contains(text, "authentication"):
		return misconfigured("NATS refuses these credentials (%v): check --nats-creds, --nats-nkey, --nats-token, or --nats-user and --nats-password", err)
	case untrusted:
		return misconfigured("NATS's certificate is not trusted (%v): check --nats-ca, and the host names in --nats", err)
	case strings.Contains(text, "certificate"), errors.Is(err, nats.ErrSecureConnWanted):
		return misconfigured("TLS to NATS has failed (%v): check --nats-ca, --nats-cert and --nats-key", err)
	case errors.Is(err, nats.ErrNoServers), unreachable, strings.Contains(text, "eof"), strings.Contains(text, "closed"):
		return fmt.Errorf("%w: %w", ErrStarting, err)
	}
	return misconfigured("cannot connect to NATS: %v", err)
}

// Starting reports whether opening the ledger's streams has failed in a way that
// a cluster which is still starting would explain.
func Starting(err error) bool {
	return errors.Is(err, ErrStarting) || errors.Is(err, errs.ErrUnavailable) || Transient(err) || beingCreated(err)
}

// JetStream returns the JetStream of the options' domain.
func (c *Cluster) JetStream() jetstream.JetStream { return c.js }

// Addr returns the address of the server that it is connected to.
func (c *Cluster) Addr() string { return c.js.Conn().ConnectedAddr() }

// Reconnects counts how often the connection has come back.
func (c *Cluster) Reconnects() uint64 { return c.js.Conn().Stats().Reconnects }

// Broadcast sends a message that nothing stores, and that may be lost.
func (c *Cluster) Broadcast(subject string, data []byte) { _ = c.js.Conn().Publish(subject, data) }

// Listen passes on what is broadcast, until the connection ends.
func (c *Cluster) Listen(subject string, hear func(data []byte)) error {
	_, err := c.js.Conn().Subscribe(subject, func(m *nats.Msg) { hear(m.Data) })
	return err
}

// Close ends the connection.
func (c *Cluster) Close() { c.js.Conn().Close() }
