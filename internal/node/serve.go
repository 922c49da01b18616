package node

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"jobledger/embedded"
	"jobledger/internal/api"
	"jobledger/internal/config"
	"jobledger/internal/datadir"
	"jobledger/internal/keeper"
	"jobledger/internal/pause"
	"jobledger/ledger"
	"jobledger/projections/job"
)

// Config is what `ledger serve` is told.
type Config struct {
	Dir string
	// Listen and NATSListen are loopback addresses, or empty for none.
	Listen, NATSListen string
	SyncInterval       time.Duration
	// Silence and ProbeRetries are those of [job.Closer].
	Silence      time.Duration
	ProbeRetries int
	keeper.Policy
	// Redaction, if not nil, replaces the rules that the directory records.
	Redaction *ledger.Redaction
	Logger    *slog.Logger
}

// Serve runs the ledger until ctx ends, and then stops it cleanly.
func Serve(ctx context.Context, cfg Config) error {
	if err := errors.Join(checkLoopback("--listen", cfg.Listen), checkLoopback("--nats-listen", cfg.NATSListen)); err != nil {
		return err
	}
	lock, err := announce(ctx, cfg.Dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	token, err := datadir.Token(cfg.Dir)
	if err != nil {
		return err
	}
	var tcp net.Listener
	if cfg.Listen != "" {
		if tcp, err = net.Listen("tcp", cfg.Listen); err != nil {
			return &api.Error{Kind: api.Invalid, Message: fmt.Sprintf("%v: free that address, or choose another with --listen", err)}
		}
		defer tcp.Close()
	}

	if cfg.CheckpointDir != "" {
		if err := os.MkdirAll(cfg.CheckpointDir, 0o755); err != nil {
			return &api.Error{Kind: api.Invalid, Message: fmt.Sprintf("%v: choose another --checkpoint-dir", err)}
		}
	}
	if cfg.Redaction != nil {
		if err := config.Record(cfg.Dir, *cfg.Redaction); err != nil {
			return err
		}
	}

	opts := embedded.Options{SyncInterval: cfg.SyncInterval, Listen: cfg.NATSListen, Token: token, Logger: cfg.Logger}
	closer := job.Closer{Silence: cfg.Silence, ProbeRetries: cfg.ProbeRetries}
	n, err := start(ctx, cfg.Dir, opts, closer, cfg.Policy)
	for deadline := time.Now().Add(handoverTime); errors.Is(err, embedded.ErrLocked) && time.Now().Before(deadline) && pause.For(ctx, poll); {
		n, err = start(ctx, cfg.Dir, opts, closer, cfg.Policy)
	}
	if ctx.Err() != nil && n == nil {
		return nil
	}
	if err != nil {
		return err
	}

	where := []any{"data", cfg.Dir, "socket", filepath.Join(cfg.Dir, datadir.Socket)}
	if tcp != nil {
		n.serve(tcp, n.api.WithToken(token))
		where = append(where, "url", "http://"+tcp.Addr().String(), "token_file", filepath.Join(cfg.Dir, datadir.AdminToken))
	}
	if addr := n.nats.Addr(); addr != nil {
		where = append(where, "nats", "nats://"+addr.String())
	}
	if cfg.SyncInterval != 0 {
		cfg.Logger.Warn("a power failure can lose acknowledged writes", "sync", cfg.SyncInterval)
	}
	n.serving.Go(n.api.CloseJobs)
	cfg.Logger.Info("serving", where...)

	for err == nil && pause.For(ctx, poll) {
		select {
		case err = <-n.failed:
		default:
			// A server that only seems well would hold up every writer.
			if err = n.nats.Err(); err != nil {
				err = fmt.Errorf("cannot write to %s: make room or mend the disk, then start again: %w", cfg.Dir, err)
			}
		}
	}
	cfg.Logger.Info("stopping")
	return errors.Join(err, n.close())
}

// announce takes the serve lock. Commands hold it for an instant to see
// whether it is free, so one refusal does not prove another server.
func announce(ctx context.Context, dir string) (*flock.Flock, error) {
	if err := datadir.Prepare(dir); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(dir, datadir.ServeLock))
	limited, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	switch ok, err := lock.TryLockContext(limited, 3*time.Millisecond); {
	case ok:
		return lock, nil
	case limited.Err() == nil:
		return nil, datadir.Unusable(dir, err)
	}
	return nil, fmt.Errorf("another ledger serve is running on %s: use it, stop it, or choose another directory with --data", dir)
}

// checkLoopback refuses an address on which a token would travel in the clear.
func checkLoopback(flag, addr string) error {
	if addr == "" {
		return nil
	}
	host, _, err := net.SplitHostPort(addr)
	if err != nil || host != "localhost" && !net.ParseIP(host).IsLoopback() {
		return &api.Error{Kind: api.Invalid, Message: fmt.Sprintf(
			"%s %q is not a loopback address and port, such as 127.0.0.1:7420; to serve other hosts, put a TLS proxy in front", flag, addr)}
	}
	return nil
}
