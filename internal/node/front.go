package node

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// maxConns bounds the connections over TCP. Beyond it they wait in the system's
// queue, and beyond half of it none is kept alive.
const maxConns = 4096

// A front is an HTTP server whose handler can be replaced.
type front struct {
	server  *http.Server
	handler atomic.Pointer[http.Handler]
	// failed is closed, after err is set, when it serves no more.
	failed chan struct{}
	err    error
}

func newFront(l net.Listener, h http.Handler, logger *slog.Logger, connContext func(context.Context, net.Conn) context.Context) *front {
	f := &front{failed: make(chan struct{})}
	f.use(h)
	f.server = &http.Server{
		Handler:           http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { (*f.handler.Load()).ServeHTTP(w, r) }),
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       5 * time.Minute,
		MaxHeaderBytes:    32 << 10,
		ErrorLog:          slog.NewLogLogger(logger.Handler(), slog.LevelWarn),
		ConnContext:       connContext,
	}
	// Shutdown would wait five seconds for a connection that never said anything.
	var silent sync.Map
	var open atomic.Int64
	f.server.ConnState = func(c net.Conn, state http.ConnState) {
		switch silent.Delete(c); {
		case state == http.StateNew:
			silent.Store(c, nil)
			open.Add(1)
		case state == http.StateClosed:
			open.Add(-1)
		case state == http.StateIdle && open.Load() > maxConns/2:
			_ = c.Close()
		}
	}
	f.server.RegisterOnShutdown(func() {
		for c := range silent.Range {
			_ = c.(net.Conn).Close()
		}
	})
	go func() {
		defer close(f.failed)
		f.err = f.server.Serve(l)
	}()
	return f
}

func (f *front) use(h http.Handler) { f.handler.Store(&h) }

func (f *front) close() {
	ctx, cancel := context.WithTimeout(context.Background(), drainTime)
	defer cancel()
	if f.server.Shutdown(ctx) != nil {
		_ = f.server.Close() // those callers try again
	}
	<-f.failed
}
