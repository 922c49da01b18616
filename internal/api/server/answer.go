package server

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"jobledger/internal/api"
	"jobledger/internal/auth"
)

// callerLeft is the code, as in nginx, under which the metrics count a request that
// its caller gave up. That is no success, and no failure of the server either.
const callerLeft = 499

// An answerer answers a request, and returns the code that says how that ended.
type answerer func(http.ResponseWriter, *http.Request) int

func (a answerer) ServeHTTP(w http.ResponseWriter, r *http.Request) { a(w, r) }

func (m *metrics) instrument(route string, answer answerer) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		began := time.Now()
		code := answer(w, r)
		m.requests.WithLabelValues(route, strconv.Itoa(code)).Observe(time.Since(began).Seconds())
	})
}

var errAbandoned = &api.Error{Kind: api.Unavailable, Message: "the request ended before its answer: send it again, and keep the connection open"}

// answer runs h, and answers with its error if it has one. It does so even if the
// request's context has ended: a caller who stalled or closed its half still listens.
func (s *Server) answer(h handler) answerer {
	return func(w http.ResponseWriter, r *http.Request) int {
		LimitBody(w, r, s.limits.strideTime)
		sent := &StatusWriter{ResponseWriter: w}
		req := &request{Request: r, w: sent, status: http.StatusOK, limits: &s.limits, leave: func() {}}
		defer req.release()
		err := sent.Outcome(h(req))
		if err == nil {
			return sent.Status
		}
		failure, ended := api.ErrorOf(err), r.Context().Err()
		switch cause := context.Cause(req.Context()); {
		case errors.Is(cause, auth.ErrRefused):
			failure = api.ErrorOf(cause)
		case s.life.Err() != nil && (errors.Is(err, context.Canceled) || errors.Is(err, ErrNoAnswer)):
			failure = errStopping
		case ended != nil && (errors.Is(err, ended) || errors.Is(err, ErrNoAnswer) || sent.Status != 0):
			failure = errAbandoned
		}
		if failure.Kind == api.Unavailable && r.Pattern != "GET /readyz" && ended == nil && s.outage() == nil {
			s.logger.Warn("request failed", "route", r.Pattern, "error", err)
		}
		if strings.HasPrefix(r.Pattern, "POST /v1/events") && !req.counted {
			s.metrics.refuse(failure)
		}
		if sent.Status == 0 { // else the body falls short of its length or its end mark, which tells the caller
			req.refuse(failure)
		}
		if errors.Is(failure, errAbandoned) {
			return callerLeft
		}
		return failure.Status()
	}
}

// ErrNoAnswer is the failure of a handler that gave neither an answer nor an error.
var ErrNoAnswer = errors.New("the server made no answer: try again")

// A StatusWriter remembers the status of its answer. Left to itself, net/http answers
// 200 for a handler that has written nothing.
type StatusWriter struct {
	http.ResponseWriter
	// Status is 0 until the answer has begun.
	Status int
}

// WriteHeader begins the answer.
func (w *StatusWriter) WriteHeader(status int) {
	w.Status = cmp.Or(w.Status, status)
	w.ResponseWriter.WriteHeader(status)
}

func (w *StatusWriter) Write(b []byte) (int, error) {
	w.Status = cmp.Or(w.Status, http.StatusOK)
	return w.ResponseWriter.Write(b)
}

// Unwrap lets a [http.ResponseController] flush and set deadlines.
func (w *StatusWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// Outcome returns the error of a handler, or [ErrNoAnswer] if it has not answered either.
func (w *StatusWriter) Outcome(err error) error {
	if err == nil && w.Status == 0 {
		return ErrNoAnswer
	}
	return err
}
