package daemon

import (
	"cmp"
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/net/netutil"

	"jobledger/internal/api"
)

// maxConns bounds the connections over TCP. Beyond it they wait in the system's
// queue, and beyond half of it none is kept alive.
const maxConns = 4096

// A listener is an HTTP server whose handler can be replaced.
type listener struct {
	server  *http.Server
	handler atomic.Pointer[http.Handler]
	// failed is closed, after err is set, when it serves no more.
	failed chan struct{}
	err    error
}

func newListener(socket net.Listener, h http.Handler, logger *slog.Logger, connContext func(context.Context, net.Conn) context.Context) *listener {
	l := &listener{failed: make(chan struct{})}
	l.use(h)
	l.server = &http.Server{
		Handler:           http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { (*l.handler.Load()).ServeHTTP(w, r) }),
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       5 * time.Minute,
		MaxHeaderBytes:    32 << 10,
		ErrorLog:          slog.NewLogLogger(logger.Handler(), slog.LevelWarn),
		ConnContext:       connContext,
	}
	// Shutdown would wait five seconds for a connection that never said anything.
	var silent sync.Map
	var open atomic.Int64
	l.server.ConnState = func(c net.Conn, state http.ConnState) {
		silent.Delete(c)
		switch {
		case state == http.StateNew:
			silent.Store(c, nil)
			open.Add(1)
		case state == http.StateClosed:
			open.Add(-1)
		case state == http.StateIdle && open.Load() > maxConns/2:
			_ = c.Close()
		}
	}
	l.server.RegisterOnShutdown(func() {
		for c := range silent.Range {
			_ = c.(net.Conn).Close()
		}
	})
	go func() {
		defer close(l.failed)
		l.err = l.server.Serve(socket)
	}()
	return l
}

func (l *listener) use(h http.Handler) { l.handler.Store(&h) }

func (l *listener) close() {
	ctx, cancel := context.WithTimeout(context.Background(), drainTime)
	defer cancel()
	if l.server.Shutdown(ctx) != nil {
		_ = l.server.Close() // those callers try again
	}
	<-l.failed
}

// listen returns the API's listener and its URL.
func (cfg Config) listen() (net.Listener, string, error) {
	socket, err := net.Listen("tcp", cfg.Listen)
	if err != nil {
		return nil, "", api.Errorf(api.Invalid, "%v: free that address, or choose another with --listen", err)
	}
	socket = netutil.LimitListener(socket, maxConns)
	if cfg.TLSCert == "" {
		return socket, "http://" + socket.Addr().String(), nil
	}
	return tls.NewListener(socket, &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: cfg.certificate.present}), "https://" + socket.Addr().String(), nil
}

// reachable returns the URL for a browser. It has the host that was asked for, which a certificate
// names, or else this host's name in place of an address that stands for all.
func reachable(base, listen string) string {
	scheme, address, _ := strings.Cut(base, "://")
	bound, port, _ := net.SplitHostPort(address) // both are a listener's
	host, _, _ := net.SplitHostPort(listen)
	if net.ParseIP(bound).IsUnspecified() {
		name, _ := os.Hostname()
		host = cmp.Or(name, "localhost")
	}
	return scheme + "://" + net.JoinHostPort(host, port)
}
