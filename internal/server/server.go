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

	"jobledger/internal/api"
	"jobledger/internal/keeper"
	"jobledger/internal/readiness"
	"jobledger/jid"
	"jobledger/ledger"
	"jobledger/projections"
	"jobledger/projections/job"
	"jobledger/projections/topology"
)

// Parts are what a server answers from.
type Parts struct {
	JIDs *jid.Allocator
	// Closer has the log, and a store with the views.
	Closer job.Closer
	Keeper *keeper.Keeper
	Views  []projections.View
	Logger *slog.Logger
}

// A Server answers the API from one log and its views.
type Server struct {
	log     *ledger.Log
	jids    *jid.Allocator
	views   *projections.Store
	closer  job.Closer
	keeper  *keeper.Keeper
	writer  *topology.Writer
	past    *past
	logger  *slog.Logger
	metrics *metrics
	mux     *http.ServeMux

	// life ends when the server starts to stop, and with it every long wait.
	life     context.Context
	catching *readiness.Map[uint64]
}

// New returns a server that turns long waits away once life has ended.
func New(life context.Context, p Parts) *Server {
	s := &Server{
		log: p.Closer.Log, jids: p.JIDs, views: p.Closer.Store, closer: p.Closer, logger: p.Logger,
		keeper: p.Keeper, writer: topology.NewWriter(p.Closer.Log, p.Closer.Store), past: &past{turn: make(chan struct{}, 1)},
		metrics: newMetrics(p.Keeper), mux: http.NewServeMux(), life: life,
	}
	for pattern, h := range s.routes() {
		s.mux.Handle(pattern, s.metrics.instrument(pattern, h))
	}
	s.mux.Handle("/", s.refuse(func(r *request) error {
		return &api.Error{Kind: api.NoRoute, Message: fmt.Sprintf("there is no %s %.200s: see docs/api.md", r.Method, r.URL.Path)}
	}))
	s.catchUp(p.Views)
	return s
}

// Close deletes what the server has kept. It must not be serving.
func (s *Server) Close() { s.past.drop() }

// ForBackup returns a server that lists and audits the events of a backup.
func ForBackup(life context.Context, log *ledger.Log) http.Handler {
	s := &Server{log: log, logger: slog.New(slog.DiscardHandler), mux: http.NewServeMux(), life: life}
	s.mux.Handle("GET /v1/events", s.handle(s.listEvents, eventFilters))
	s.mux.Handle("POST /v1/verify", s.handle(s.lengthy(s.verify), ""))
	s.mux.Handle("/", s.refuse(func(*request) error { return invalid("that needs a ledger, and this is a backup") }))
	return s
}

const (
	page         = " limit cursor"
	eventFilters = "jid minion user kind since until after through follow" + page
)

// routes lists each route with the query parameters that it takes.
func (s *Server) routes() map[string]http.Handler {
	return map[string]http.Handler{
		"GET /healthz": s.handle(s.healthz, ""),
		"GET /readyz":  s.handle(s.readyz, ""),
		"GET /metrics": s.metrics.handler(),

		"POST /v1/jids":          s.handle(s.newJIDs, "count"),
		"POST /v1/events":        s.handle(s.appendOne, ""),
		"POST /v1/events/batch":  s.handle(s.appendBatch, ""),
		"GET /v1/events":         s.handle(s.listEvents, eventFilters),
		"GET /v1/watch":          s.handle(s.watch, "jid minion all after"),
		"POST /v1/views/rebuild": s.handle(s.lengthy(s.rebuild), ""),

		"GET /v1/jobs":               s.handle(s.viewing(s.listJobs), "fun tgt user minion service status metadata since until all at"+page),
		"GET /v1/jobs/{jid}":         s.handle(s.getJob, "minion verdict at"),
		"GET /v1/jobs/{jid}/wait":    s.handle(s.waitJob, "timeout verdict"),
		"GET /v1/jobs/{jid}/summary": s.handle(s.getSummary, ""),
		"POST /v1/close-old-jobs":    s.handle(s.closeOld, ""),

		"GET /v1/minions":              s.handle(s.viewing(s.listMinions), "verdict silent_since at"+page),
		"GET /v1/minions/{id}":         s.handle(s.viewing(s.getMinion), "at"),
		"GET /v1/minions/{id}/history": s.handle(s.viewing(s.listHistory), "fun since until all at"+page),
		"GET /v1/causes":               s.handle(s.viewing(s.listCauses), "silent_since at"+page),

		"GET /v1/topology":                    s.handle(s.viewing(s.getOverview), "at"),
		"GET /v1/topology/dump":               s.handle(s.getDump, "at"),
		"GET /v1/topology/targets":            s.handle(s.getTargets, "name at"),
		"GET /v1/topology/pillar/{id}":        s.handle(s.getPillar, "at"),
		"GET /v1/topology/rollout":            s.handle(s.getRollout, "command service reverse"),
		"GET /v1/topology/changes":            s.handle(s.listChanges, page),
		"GET /v1/topology/changes/{revision}": s.handle(s.getChange, ""),
		"POST /v1/topology/changes":           s.handle(s.lengthy(s.change), ""),
		"POST /v1/topology/plan":              s.handle(s.lengthy(s.plan), ""),
		"POST /v1/topology/apply":             s.handle(s.lengthy(s.apply), ""),

		"GET /v1/status":               s.handle(s.getStatus, ""),
		"GET /v1/position":             s.handle(s.getPosition, "at"),
		"GET /v1/checkpoint":           s.handle(s.lengthy(s.getCheckpoint), "size"),
		"POST /v1/verify":              s.handle(s.lengthy(s.verify), ""),
		"GET /v1/jobs/{jid}/proof":     s.handle(s.lengthy(s.getProof), ""),
		"POST /v1/jobs/{jid}/erase":    s.handle(s.lengthy(s.erase), ""),
		"POST /v1/archive":             s.handle(s.lengthy(s.archive), ""),
		"POST /v1/backup":              s.handle(s.lengthy(s.beginBackup), ""),
		"GET /v1/backup/{kind}/{name}": s.handle(s.getBackupFile, ""),
		"POST /v1/restore":             s.handle(s.lengthy(s.restore), ""),

		"GET /v1/loads":               s.handle(s.listLoads, "active_since except_fun"+page),
		"GET /v1/loads/{jid}":         s.handle(s.getLoad, ""),
		"GET /v1/loads/{jid}/outline": s.handle(s.getOutline, ""),
		"GET /v1/jobs/{jid}/returns":  s.handle(s.getReturns, ""),
		"GET /v1/returns/latest":      s.handle(s.listLatest, "fun"+page),
		"GET /v1/minion-ids":          s.handle(s.listMinionIDs, page),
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
	refuse := s.refuse(func(*request) error {
		return &api.Error{Kind: api.Unauthorized, Message: "the token is missing or wrong: send the content of admin.token, " +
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

// handle adapts a function that returns a document, or nil if it has answered.
func (s *Server) handle(fn func(*request) (any, error), parameters string) http.Handler {
	names := strings.Fields(parameters)
	return s.refuse(func(r *request) error {
		if r.accept(names); r.err != nil {
			return r.err
		}
		doc, err := fn(r)
		if err != nil || doc == nil {
			return err
		}
		return r.respond(doc)
	})
}

// refuse answers with the error that fn returns, if any.
func (s *Server) refuse(fn func(*request) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		req := &request{Request: r, w: w, status: http.StatusOK}
		err := fn(req)
		if err == nil || r.Context().Err() != nil {
			return
		}
		failure := api.ErrorOf(err)
		if s.life.Err() != nil && errors.Is(err, context.Canceled) {
			failure = errStopping
		}
		if req.status = failure.Status(); req.status == http.StatusServiceUnavailable {
			w.Header().Set("Retry-After", "1")
			if failure.Kind != api.Stopping && failure.Waiting == nil {
				s.logger.Warn("request failed", "route", r.Pattern, "error", err)
			}
		}
		_ = req.respond(api.Failure{Error: failure}) // strings always encode
	})
}
