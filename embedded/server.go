// Package embedded runs nats-server inside this process, and owns the
// directory that it stores in.
package embedded

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"jobledger/internal/storage/datadir"
)

// NATSVersion is the version of the nats-server that is embedded.
const NATSVersion = server.VERSION

// ErrLocked reports that another process runs a server on the directory.
var ErrLocked = datadir.ErrLocked

// Options configure a [Server]. The zero value is durable and opens no port.
type Options struct {
	// SyncInterval, if not zero, is how often writes are flushed to disk. A
	// power failure can then lose acknowledged writes of that age. By default
	// each write is flushed before it is acknowledged.
	SyncInterval time.Duration
	// Listen is a host and port on which to accept other NATS clients.
	Listen string
	// Token is what those clients must present. Listen requires it.
	Token string
	// Allow, if set, is asked about each client that presents the token, and may take its time.
	Allow func() bool
	// Logger receives nats-server's warnings and errors.
	Logger *slog.Logger
}

// A Server is a running nats-server with JetStream.
//
// After a write to disk has failed, nats-server takes no more, and may stop
// answering. The Server then starts it again, and its connection follows.
// [Server.Failure] says why.
type Server struct {
	lock    *flock.Flock
	cfg     *server.Options
	logger  *slog.Logger
	js      jetstream.JetStream
	current atomic.Pointer[server.Server]
	run     atomic.Pointer[run]
	refusal atomic.Pointer[datadir.Refusal]

	stop     context.CancelFunc
	watching sync.WaitGroup
}

// Start runs a server on dir, which it creates if need be. It fails with
// [ErrLocked] if another process has the directory, and refuses one that
// belongs to another user, to a cluster or to a newer version.
func Start(dir string, opts Options) (_ *Server, err error) {
	s := &Server{logger: cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))}
	if s.cfg, err = natsOptions(dir, opts); err != nil {
		return nil, err
	}
	auth := authenticator{internal: rand.Text(), token: opts.Token, allow: opts.Allow}
	s.cfg.CustomClientAuthentication = auth
	if s.lock, err = datadir.Claim(dir, datadir.Embedded); err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	s.stop = stop
	defer func() {
		if err != nil {
			err = errors.Join(fmt.Errorf("start NATS in %s: %w", dir, err), s.Close())
		}
	}()
	if err := s.launch(); err != nil {
		return nil, err
	}
	conn, err := nats.Connect("", nats.InProcessServer(inProcess{s}), nats.Token(auth.internal),
		nats.Timeout(time.Minute), nats.MaxReconnects(-1), nats.ReconnectWait(50*time.Millisecond),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { s.logger.Warn("nats-server", "message", err) }))
	if err != nil {
		return nil, err
	}
	if s.js, err = jetstream.New(conn); err != nil {
		return nil, err
	}
	s.watching.Go(func() { s.watch(ctx) })
	return s, nil
}

func natsOptions(dir string, opts Options) (*server.Options, error) {
	cfg := &server.Options{
		ServerName:   "ledger",
		NoSigs:       true,
		DontListen:   opts.Listen == "",
		JetStream:    true,
		StoreDir:     dir,
		SyncAlways:   opts.SyncInterval == 0,
		SyncInterval: opts.SyncInterval,
		// All readers share one connection, and each has up to 8 MiB on its way.
		MaxPending: 1 << 30,
		// The default is a share of the disk that was free at the start.
		JetStreamMaxStore:  1 << 62,
		JetStreamMaxMemory: 1 << 30,
		JetStreamLimits:    server.JSLimitOpts{DefaultMaxConsumers: -1},
	}
	if cfg.DontListen {
		return cfg, nil
	}
	if opts.Token == "" {
		return nil, errors.New("a NATS port needs a token")
	}
	host, port, err := net.SplitHostPort(opts.Listen)
	if err == nil {
		cfg.Port, err = strconv.Atoi(port)
	}
	if err != nil {
		return nil, fmt.Errorf("NATS address %q is not host:port", opts.Listen)
	}
	cfg.Host, cfg.Port = host, cmp.Or(cfg.Port, server.RANDOM_PORT)
	return cfg, nil
}

// JetStream returns the server's JetStream, on a connection within the process.
func (s *Server) JetStream() jetstream.JetStream { return s.js }

// Addr returns the address that other NATS clients connect to, or nil.
func (s *Server) Addr() net.Addr { return s.current.Load().Addr() }

// Close stops the server and gives up the directory.
func (s *Server) Close() error {
	s.stop()
	s.watching.Wait()
	if s.js != nil {
		s.js.Conn().Close()
	}
	s.shutDown()
	return s.lock.Unlock()
}

func (s *Server) shutDown() {
	if running := s.current.Load(); running != nil {
		running.Shutdown()
		running.WaitForShutdown()
	}
}
