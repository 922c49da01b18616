// Package embedded runs nats-server inside this process, and owns the
// directory that it stores in.
package embedded

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"jobledger/internal/datadir"
	"jobledger/internal/pause"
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
//
// After a write to disk has failed, nats-server takes no more, and may stop
// answering. The Server then starts it again, and its connection follows.
type Server struct {
	lock    *flock.Flock
	cfg     *server.Options
	logger  *slog.Logger
	js      jetstream.JetStream
	current atomic.Pointer[server.Server]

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
	log, err := s.run()
	if err != nil {
		return nil, err
	}
	conn, err := nats.Connect("", nats.InProcessServer(inProcess{s}), nats.Token(opts.Token),
		nats.Timeout(time.Minute), nats.MaxReconnects(-1), nats.ReconnectWait(50*time.Millisecond),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { log.Warnf("%v", err) }))
	if err != nil {
		return nil, err
	}
	if s.js, err = jetstream.New(conn); err != nil {
		return nil, err
	}
	s.watching.Go(func() { s.watch(ctx, log) })
	return s, nil
}

// run starts nats-server, in place of any that is running.
func (s *Server) run() (*natsLog, error) {
	s.shutDown()
	log := &natsLog{to: s.logger}
	log.failed, log.fail = context.WithCancelCause(context.Background())
	next, err := server.NewServer(s.cfg.Clone())
	if err != nil {
		log.fail(err)
		return log, err
	}
	s.current.Store(next)
	next.SetLogger(log, false, false)
	next.Start() // returns when the streams are recovered, or after a fatal error
	if log.failed.Err() == nil && !next.ReadyForConnections(time.Minute) {
		log.fail(errors.New("it was not ready after a minute"))
	}
	return log, context.Cause(log.failed)
}

func (s *Server) watch(ctx context.Context, log *natsLog) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-log.failed.Done():
		}
		s.logger.Error("NATS has failed, and starts again: make room, or mend the disk", "data", s.cfg.StoreDir, "error", context.Cause(log.failed))
		if !pause.For(ctx, time.Second) {
			return
		}
		log, _ = s.run() // its log has the failure too
	}
}

type inProcess struct{ *Server }

func (p inProcess) InProcessConn() (net.Conn, error) { return p.current.Load().InProcessConn() }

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

// natsLog drops nats-server's notices, and its traces, which would hold
// payloads. It keeps the first fatal error, which is reported in no other way.
type natsLog struct {
	to     *slog.Logger
	failed context.Context
	fail   context.CancelCauseFunc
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
	l.fail(err)
}
