// Package server is the HTTP API. It holds no rule about jobs: it decodes,
// calls the log or a view, and encodes.
package server

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"jobledger/internal/api"
	"jobledger/internal/auth"
	"jobledger/internal/history"
	"jobledger/internal/notify"
	"jobledger/internal/readiness"
	"jobledger/internal/storage/eventlog"
	"jobledger/internal/storage/format"
	"jobledger/jid"
	"jobledger/ledger"
	"jobledger/projections"
	"jobledger/projections/job"
	"jobledger/projections/topology"
)

// Parts are what a server answers from.
type Parts struct {
	JIDs *jid.Allocator
	// Timeouts has the log, and a store with the views.
	Timeouts    job.Timeouts
	Storage     *eventlog.Log
	Signer      *format.Signer
	Maintenance Maintenance
	Views       []projections.View
	Tokens      *auth.Store
	Notifier    *notify.Notifier
	// Redact is that of [history.AccessRestorer].
	Redact func(context.Context, ledger.Redaction) error
	// SilentAfter is how long a minion may give no answer before it counts as silent.
	SilentAfter time.Duration
	// Memory is the bytes that the process may use.
	Memory int64
	Logger *slog.Logger
}

// A Server answers the API from one log and its views.
type Server struct {
	log         *ledger.Log
	jids        *jid.Allocator
	views       *projections.Store
	timeouts    job.Timeouts
	silentAfter time.Duration
	storage     *eventlog.Log
	signer      *format.Signer
	maintenance Maintenance
	writer      *topology.Writer
	tokens      *auth.Store
	notifier    *notify.Notifier
	restorer    history.AccessRestorer
	limits      limits
	feeds       *feeds
	logger      *slog.Logger
	metrics     *metrics
	spools      *spoolMetrics
	mux         *http.ServeMux

	// life ends when the server starts to stop, and with it every long wait.
	life     context.Context
	catching *readiness.Map[uint64]
}

// New returns a server that turns long waits away once life has ended.
func New(life context.Context, p Parts) *Server {
	s := &Server{
		log: p.Timeouts.Log, jids: p.JIDs, views: p.Timeouts.Store, timeouts: p.Timeouts, silentAfter: p.SilentAfter, logger: p.Logger,
		storage: p.Storage, signer: p.Signer, maintenance: p.Maintenance, writer: topology.NewWriter(p.Timeouts.Log, p.Timeouts.Store),
		tokens: p.Tokens, notifier: p.Notifier, limits: newLimits(p.Memory), metrics: newMetrics(p.Maintenance, p.JIDs), mux: http.NewServeMux(), life: life,
		restorer: history.AccessRestorer{Tokens: p.Tokens, Redact: p.Redact},
	}
	s.limits.makeRoom = s.makeRoom
	s.feeds = &feeds{log: s.log, limits: &s.limits, share: newWatchShare()}
	s.spools = &spoolMetrics{backlogs: map[string]reportedBacklog{}}
	s.metrics.registry.MustRegister(prometheus.CollectorFunc(s.spools.collect), prometheus.CollectorFunc(s.collectReceivers))
	for role, routes := range s.routes() {
		for pattern, h := range routes {
			s.mux.Handle(pattern, s.metrics.instrument(pattern, s.answer(s.authorize(role, h))))
		}
	}
	s.mux.Handle("/", s.answer(func(r *request) error {
		return api.Errorf(api.NoRoute, "there is no %s %.200s: see docs/reference/api.md", r.Method, r.URL.Path)
	}))
	s.catchUp(p.Views)
	return s
}

// ForBackup returns a server that lists and audits the events of a backup.
func ForBackup(life context.Context, storage *eventlog.Log) http.Handler {
	log, _ := ledger.New(storage, ledger.Options{}) // only rules can be refused
	s := &Server{log: log, storage: storage, logger: slog.New(slog.DiscardHandler), limits: newLimits(usualMemory), mux: http.NewServeMux(), life: life}
	s.mux.Handle("GET /v1/events", s.answer(s.handle(s.listEvents, eventFilters)))
	s.mux.Handle("POST /v1/verify", s.answer(s.handle(s.cancelOnStop(s.verify), "")))
	s.mux.Handle("/", s.answer(func(*request) error { return invalid("that needs a ledger, and this is a backup") }))
	return s
}

// ServeHTTP serves a caller who presents a token, or whom the request's context [Trust]s.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// Route on the escaped path, so that an id such as "/" is one segment.
	routed, url := *r, *r.URL
	url.Path, url.RawPath = r.URL.EscapedPath(), ""
	routed.URL = &url
	s.mux.ServeHTTP(w, &routed)
}

var errStopping = &api.Error{Kind: api.Stopping, Message: "the server is stopping: try again"}

// interruptible returns a context that also ends when the server starts to stop.
func (s *Server) interruptible(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	release := context.AfterFunc(s.life, cancel)
	return ctx, func() { release(); cancel() }
}

// A handler answers a request, or returns why it has not.
type handler func(*request) error

// handle adapts a function that returns a document, or nil if it has answered.
func (s *Server) handle(fn func(*request) (any, error), parameters string) handler {
	names := strings.Fields(parameters)
	return func(r *request) error {
		r.accept(names)
		if r.err != nil {
			return r.err
		}
		doc, err := fn(r)
		if err != nil || doc == nil {
			return err
		} else if doc, err = r.scope.Narrow(doc); err != nil {
			return err
		}
		return r.respond(doc)
	}
}

func (s *Server) outage() error {
	if s.maintenance == nil {
		return nil
	}
	return s.maintenance.Outage()
}

// Waiting returns the handler of a server that has no log yet, for a reason.
func Waiting(reason error) http.Handler {
	s := &Server{logger: slog.New(slog.DiscardHandler), mux: http.NewServeMux(), life: context.Background(), limits: newLimits(usualMemory)}
	s.mux.Handle("GET /healthz", s.answer(s.handle(s.healthz, "")))
	s.mux.Handle("/", s.answer(func(*request) error { return fmt.Errorf("%w: %w", ledger.ErrUnavailable, reason) }))
	return s
}
