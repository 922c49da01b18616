// Package embedded runs nats-server inside this process, and owns the
// directory that it stores in.
package embedded

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"jobledger/internal/datadir"
)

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
	// Logger receives nats-server's warnings and errors.
	Logger *slog.Logger
}

// A Server is a running nats-server with JetStream.
type Server struct {
	lock *flock.Flock
	nats *server.Server
	js   jetstream.JetStream
	log  *natsLog
}

// Start runs a server on dir, which it creates if need be. It fails with
// [ErrLocked] if another process has the directory, and refuses one that
// belongs to another user, to a cluster or to a newer version.
func Start(dir string, opts Options) (_ *Server, err error) {
	cfg, err := natsOptions(dir, opts)
	if err != nil {
		return nil, err
	}
	s := &Server{}
	if s.lock, err = datadir.Claim(dir, datadir.Embedded); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(fmt.Errorf("start NATS in %s: %w", dir, err), s.Close())
		}
	}()

	if s.nats, err = server.NewServer(cfg); err != nil {
		return nil, err
	}
	log := &natsLog{to: cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))}
	s.log = log
	s.nats.SetLogger(log, false, false)
	s.nats.Start() // returns when the streams are recovered, or after a fatal error
	if err := s.Err(); err != nil {
		return nil, err
	}
	if !s.nats.ReadyForConnections(time.Minute) {
		return nil, errors.New("it was not ready after a minute")
	}
	conn, err := nats.Connect("", nats.InProcessServer(s.nats), nats.Token(opts.Token),
		nats.Timeout(time.Minute), nats.MaxReconnects(-1), nats.ReconnectWait(50*time.Millisecond),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { log.Warnf("%v", err) }))
	if err != nil {
		return nil, err
	}
	if s.js, err = jetstream.New(conn); err != nil {
		return nil, err
	}
	return s, nil
}

func natsOptions(dir string, opts Options) (*server.Options, error) {
	cfg := &server.Options{
		ServerName:    "ledger",
		NoSigs:        true,
		DontListen:    opts.Listen == "",
		Authorization: opts.Token,
		JetStream:     true,
		StoreDir:      dir,
		SyncAlways:    opts.SyncInterval == 0,
		SyncInterval:  opts.SyncInterval,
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
func (s *Server) Addr() net.Addr { return s.nats.Addr() }

// Err returns why the server can store no more, or nil. After a failed write
// to disk, nats-server takes none until it is started again.
func (s *Server) Err() error {
	s.log.mu.Lock()
	defer s.log.mu.Unlock()
	return s.log.err
}

// Close stops the server and gives up the directory.
func (s *Server) Close() error {
	if s.js != nil {
		s.js.Conn().Close()
	}
	if s.nats != nil {
		s.nats.Shutdown()
		s.nats.WaitForShutdown()
	}
	return s.lock.Unlock()
}

// natsLog drops nats-server's notices, and its traces, which would hold
// payloads. It keeps the first fatal error, which is reported in no other way.
type natsLog struct {
	to *slog.Logger

	mu  sync.Mutex
	err error
}

func (*natsLog) Noticef(string, ...any) {}
func (*natsLog) Debugf(string, ...any)  {}
func (*natsLog) Tracef(string, ...any)  {}

func (l *natsLog) Warnf(format string, args ...any) {
	l.to.Warn("nats-server", "message", fmt.Sprintf(format, args...))
}

func (l *natsLog) Errorf(format string, args ...any) {
	if strings.Contains(format, "Critical write error") || strings.Contains(format, "will be DISABLED") {
		l.Fatalf(format, args...)
		return
	}
	l.to.Error("nats-server", "message", fmt.Sprintf(format, args...))
}

func (l *natsLog) Fatalf(format string, args ...any) {
	err := fmt.Errorf(format, args...)
	l.to.Error("nats-server", "message", err)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.err = cmp.Or(l.err, err)
}
