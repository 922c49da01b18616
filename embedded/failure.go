package embedded

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"jobledger/internal/pause"
)

// A run is one life of nats-server, from a start to a failure.
type run struct {
	*natsLog
	// over ends when the next run has begun.
	over context.Context
	end  context.CancelFunc
}

// launch starts nats-server in place of any that is running, and returns why it could not.
func (s *Server) launch() error {
	s.shutDown()
	r := &run{natsLog: &natsLog{to: s.logger, refusal: &s.refusal}}
	r.failed, r.fail = context.WithCancelCause(context.Background())
	r.over, r.end = context.WithCancel(context.Background())
	if err := mendBlocks(s.cfg.StoreDir, s.logger); err != nil {
		r.Fatalf("take a damaged record out of its file: %w", err)
	} else if next, err := server.NewServer(s.cfg.Clone()); err != nil {
		r.Fatalf("%w", err)
	} else {
		s.current.Store(next)
		next.SetLogger(r.natsLog, false, false)
		next.Start() // returns when the streams are recovered, or after a fatal error
		if r.failed.Err() == nil && (!next.ReadyForConnections(time.Minute) || !s.awaitConnection(r.failed, next)) {
			r.fail(errors.New("the embedded NATS was not ready after a minute"))
		}
	}
	if last := s.run.Swap(r); last != nil {
		last.end()
	}
	return context.Cause(r.failed)
}

// awaitConnection waits until no request can go to the server before next any more.
func (s *Server) awaitConnection(ctx context.Context, next *server.Server) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for s.js != nil && s.js.Conn().ConnectedServerId() != next.ID() && !s.js.Conn().IsClosed() {
		if !pause.For(ctx, 5*time.Millisecond) {
			return false
		}
	}
	return true
}

// rest is the least time between two starts, and between two tests of the disk.
const rest = time.Second

// watch starts nats-server again after each failure, and ends a refusal once it has passed.
func (s *Server) watch(ctx context.Context) {
	tests := time.NewTicker(rest)
	defer tests.Stop()
	var started time.Time
	for r := s.run.Load(); ctx.Err() == nil; r = s.run.Load() {
		select {
		case <-ctx.Done():
		case <-tests.C:
			if last := s.refusal.Load(); last != nil && r.failed.Err() == nil && !last.Lasts(s.cfg.StoreDir) && s.refusal.CompareAndSwap(last, nil) {
				s.logger.Info("the disk takes writes again", "data", s.cfg.StoreDir)
			}
		case <-r.failed.Done():
			s.logger.Error("NATS has failed, and starts again", "data", s.cfg.StoreDir, "error", context.Cause(r.failed))
			if pause.For(ctx, rest-time.Since(started)) {
				_ = s.launch() // its run has the failure too
				started = time.Now()
			}
		}
	}
}

// Failure returns why the server cannot be relied on to store a write, or nil. If the
// disk has refused one, the error matches [jobledger/internal/errs.ErrFull], and lasts until
// the disk passes a test that the server repeats each second.
func (s *Server) Failure() error {
	if refusal := s.refusal.Load(); refusal != nil {
		return refusal
	}
	return context.Cause(s.run.Load().failed)
}

type inProcess struct{ *Server }

func (p inProcess) InProcessConn() (net.Conn, error) { return p.current.Load().InProcessConn() }

// Run implements [jobledger/internal/storage/streams.Local].
func (p inProcess) Run() (failed, over context.Context) {
	r := p.run.Load()
	return r.failed, r.over
}
