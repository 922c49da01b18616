// Package server is the HTTP API. It holds no rule about jobs: it decodes,
// calls the log or a view, and encodes.
package server

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"jobledger/internal/api"
	"jobledger/internal/pause"
	"jobledger/jid"
	"jobledger/ledger"
	"jobledger/projections"
)

// A Server answers the API from one log and its views.
type Server struct {
	log     *ledger.Log
	jids    *jid.Allocator
	views   *projections.Store
	logger  *slog.Logger
	metrics *metrics
	mux     *http.ServeMux

	// life ends when the server starts to stop, and with it every long wait.
	life  context.Context
	ready atomic.Bool
}

// New returns a server that turns long waits away once life has ended.
func New(life context.Context, log *ledger.Log, jids *jid.Allocator, views *projections.Store, logger *slog.Logger) *Server {
	s := &Server{log: log, jids: jids, views: views, logger: logger, metrics: newMetrics(views), mux: http.NewServeMux(), life: life}
	for pattern, h := range s.routes() {
		s.mux.Handle(pattern, s.metrics.instrument(pattern, h))
	}
	s.mux.Handle("/", s.handle(s.noRoute))
	go func() {
		for views.Sync(life) != nil && life.Err() == nil {
			pause.For(life, 100*time.Millisecond)
		}
		s.ready.Store(true)
	}()
	return s
}

func (s *Server) routes() map[string]http.Handler {
	return map[string]http.Handler{
		"GET /healthz": s.handle(s.healthz),
		"GET /readyz":  s.handle(s.readyz),
		"GET /metrics": s.metrics.handler(),

		"POST /v1/jids":          s.handle(s.newJIDs),
		"POST /v1/events":        s.handle(s.appendOne),
		"POST /v1/events/batch":  s.handle(s.appendBatch),
		"GET /v1/events":         s.handle(s.listEvents),
		"POST /v1/views/rebuild": s.handle(s.rebuild),

		"GET /v1/jobs":               s.handle(s.listJobs),
		"GET /v1/jobs/{jid}":         s.handle(s.getJob),
		"GET /v1/jobs/{jid}/wait":    s.handle(s.waitJob),
		"GET /v1/jobs/{jid}/returns": s.handle(s.getReturns),
		"GET /v1/returns/latest":     s.handle(s.listLatest),
		"GET /v1/minion-ids":         s.handle(s.listMinionIDs),

		"GET /v1/loads":               s.handle(s.listLoads),
		"GET /v1/loads/{jid}":         s.handle(s.getLoad),
		"GET /v1/loads/{jid}/outline": s.handle(s.getOutline),
	}
}

// ServeHTTP serves a caller who is already trusted, as the socket's are.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// Route on the escaped path, so that an id such as "/" is one segment.
	routed, url := *r, *r.URL
	url.Path, url.RawPath = r.URL.EscapedPath(), ""
	routed.URL = &url
	s.mux.ServeHTTP(w, &routed)
}

// WithToken returns a handler that serves only callers who present token,
// except for the health checks.
func (s *Server) WithToken(token string) http.Handler {
	want := sha256.Sum256([]byte(token))
	refuse := s.handle(func(*request) (any, error) {
		return nil, &api.Error{Kind: api.Unauthorized, Message: "the token is missing or wrong: send the content of admin.token, " +
			"from the server's data directory, as a bearer token (LEDGER_TOKEN; in Salt, ledger.token)"}
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		got := sha256.Sum256([]byte(strings.TrimSpace(given)))
		open := r.URL.Path == "/healthz" || r.URL.Path == "/readyz"
		if open || strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare(got[:], want[:]) == 1 {
			s.ServeHTTP(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", "Bearer")
		refuse.ServeHTTP(w, r)
	})
}

var errStopping = &api.Error{Kind: api.Stopping, Message: "the server is stopping: try again"}

// interruptible returns a context that also ends when the server starts to stop.
func (s *Server) interruptible(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	release := context.AfterFunc(s.life, cancel)
	return ctx, func() { release(); cancel() }
}

// handle adapts a function that returns a document.
func (s *Server) handle(fn func(*request) (any, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		req := &request{Request: r, status: http.StatusOK}
		doc, err := fn(req)
		if err == nil {
			err = req.respond(w, doc)
		}
		if err == nil || r.Context().Err() != nil {
			return
		}
		failure := api.ErrorOf(err)
		if s.life.Err() != nil && errors.Is(err, context.Canceled) {
			failure = errStopping
		}
		if req.status = failure.Kind.Status(); req.status == http.StatusServiceUnavailable {
			w.Header().Set("Retry-After", "1")
			if failure.Kind != api.Stopping && r.Pattern != "GET /readyz" {
				s.logger.Warn("request failed", "route", r.Pattern, "error", err)
			}
		}
		_ = req.respond(w, api.Failure{Error: failure}) // two strings always encode
	})
}

func (s *Server) noRoute(r *request) (any, error) {
	return nil, &api.Error{Kind: api.NoRoute, Message: fmt.Sprintf("there is no %s %.200s: see docs/api.md", r.Method, r.URL.Path)}
}

func (s *Server) healthz(*request) (any, error) { return api.Health{Status: "ok"}, nil }

// readyz latches: once the views have caught up, later lag is only a metric.
func (s *Server) readyz(*request) (any, error) {
	switch {
	case s.life.Err() != nil:
		return nil, errStopping
	case !s.ready.Load():
		return nil, fmt.Errorf("the views are catching up, now at event %d", s.views.Status().Position)
	}
	return api.Health{Status: "ready"}, nil
}

func (s *Server) rebuild(r *request) (any, error) {
	ctx, cancel := s.interruptible(r.Context())
	defer cancel()
	err := s.views.Rebuild(ctx)
	return api.Views(s.views.Status()), err
}
