package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/mod/semver"

	"jobledger/internal/pause"
)

const (
	// The guards on a cluster rely on how servers from here on treat writes in flight.
	leastVersion = "v2.12"
	leastPayload = 1 << 20
	// findTime is how long a server has to find the JetStream of its cluster or domain.
	findTime = 10 * time.Second
)

func (c *Conn) check(ctx context.Context, o Options, logger *slog.Logger) error {
	conn := c.js.Conn()
	if version := conn.ConnectedServerVersion(); semver.Compare(semver.MajorMinor("v"+version), leastVersion) < 0 {
		return misconfigured("nats-server %s is too old: upgrade it to %s or later", version, leastVersion[1:])
	} else if conn.MaxPayload() < leastPayload {
		return misconfigured("NATS takes messages of only %d bytes: set its max_payload to 1MB or more", conn.MaxPayload())
	} else if err := c.checkJetStream(ctx, o.Domain, logger); err != nil {
		return err
	}
	return o.checkSync(ctx, logger)
}

func (c *Conn) checkJetStream(ctx context.Context, domain string, logger *slog.Logger) error {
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
func (c *Conn) Clustered() bool { return c.js.Conn().ConnectedClusterName() != "" }

// checkSync asks the monitoring ports, since NATS tells no ordinary client.
func (o Options) checkSync(ctx context.Context, logger *slog.Logger) error {
	const cannotTell = "cannot tell whether NATS syncs each write; without sync_interval: always, it can lose acknowledged ones"
	if o.Monitors == "" {
		logger.Warn(cannotTell, "to_check", "--nats-monitor")
		return nil
	}
	for monitor := range strings.SplitSeq(o.Monitors, ",") {
		base, err := url.Parse(strings.TrimSpace(monitor))
		if err != nil || base.Host == "" {
			return misconfigured("--nats-monitor must be URLs such as http://HOST:8222, with commas")
		}
		switch always, err := syncsAlways(ctx, base.JoinPath("varz").String()); {
		case err != nil:
			logger.Warn(cannotTell, "server", base.Host, "error", err)
		case !always && o.Relaxed:
			logger.Warn("a power failure can lose acknowledged writes", "server", base.Host)
		case !always:
			return misconfigured("the NATS server at %s can lose acknowledged writes: set sync_interval: always in its jetstream block, "+
				"or accept that by giving its interval to --sync", base.Host)
		}
	}
	return nil
}

func syncsAlways(ctx context.Context, varz string) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, varz, nil)
	if err != nil {
		return false, err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return false, err
	}
	defer resp.Body.Close()
	var doc struct {
		JetStream struct {
			Config *struct {
				SyncAlways bool `json:"sync_always"`
			}
		}
	}
	if json.NewDecoder(io.LimitReader(resp.Body, 1<<20)).Decode(&doc) != nil || doc.JetStream.Config == nil {
		return false, fmt.Errorf("its answer (%s) says nothing of JetStream", resp.Status)
	}
	return doc.JetStream.Config.SyncAlways, nil
}
