package streams

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/mod/semver"

	"jobledger/internal/pause"
)

const (
	// Guards and fresh reads rely on details of the server, which the fault suite
	// checks on this line only.
	leastVersion = "v2.15"
	leastPayload = 1 << 20
	// findTime is how long a server has to find the JetStream of its cluster or domain.
	findTime = 10 * time.Second
)

func (c *Cluster) check(ctx context.Context, o ClusterOptions, logger *slog.Logger) error {
	conn := c.js.Conn()
	if err := checkVersion(conn.ConnectedServerName(), conn.ConnectedServerVersion()); err != nil {
		return err
	} else if conn.MaxPayload() < leastPayload {
		return misconfigured("NATS takes messages of only %d bytes: set its max_payload to 1MB or more", conn.MaxPayload())
	}
	return c.checkJetStream(ctx, o.Domain, logger)
}

func checkVersion(server, version string) error {
	if semver.Compare(semver.MajorMinor("v"+version), leastVersion) < 0 {
		return misconfigured("nats-server %s is too old (on %q): upgrade the NATS servers to %s or later, one at a time", version, server, leastVersion[1:])
	}
	return nil
}

func (c *Cluster) checkJetStream(ctx context.Context, domain string, logger *slog.Logger) error {
	for deadline := time.Now().Add(findTime); ; {
		limited, cancel := context.WithTimeout(ctx, 2*time.Second)
		account, err := c.js.AccountInfo(limited)
		cancel()
		alone := domain == "" && !c.Clustered()
		switch {
		case err == nil:
			if c.Clustered() && account.Limits.MaxStore < 0 {
				logger.Warn("this NATS account has no storage limit, so reads stop too when NATS is full", "to_set", "jetstream {max_file}")
			}
			return nil
		case errors.Is(c.js.Conn().LastError(), nats.ErrPermissionViolation):
			return misconfigured("this NATS user lacks permissions (%v): give the ledger one that may do all in its account", c.js.Conn().LastError())
		case errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount):
			return misconfigured("this NATS account has no JetStream: set jetstream: enabled in it")
		case !errors.Is(err, jetstream.ErrJetStreamNotEnabled):
			return fmt.Errorf("%w: JetStream has no leader yet (%s)", ErrStarting, err.Error())
		case !alone && time.Now().Before(deadline) && pause.For(ctx, 250*time.Millisecond):
		case domain != "":
			return misconfigured("no JetStream answers in the domain %q: check --nats-domain against jetstream { domain } in NATS's configuration", domain)
		default:
			return misconfigured("NATS runs without JetStream: add jetstream { store_dir: … } to its configuration")
		}
	}
}

// Clustered reports whether the server is part of a cluster.
func (c *Cluster) Clustered() bool { return c.js.Conn().ConnectedClusterName() != "" }
