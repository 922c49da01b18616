package server

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"jobledger/internal/api"
	"jobledger/internal/pack"
	"jobledger/ledger"
	"jobledger/projections/job"
)

func (s *Server) listJobs(r *request) (any, error) {
	r.accept("limit", "cursor")
	q := job.Query{Page: r.page()}
	if r.err != nil {
		return nil, r.err
	}
	jobs, next, err := job.List(r.Context(), s.views, q)
	return api.PageOf(jobs, next, api.SummaryOf), err
}

func (s *Server) getJob(r *request) (any, error) {
	j, err := job.Read(r.Context(), s.log, r.jid())
	return api.JobOf(j), err
}

// waitJob answers 200 when the job is complete, and 202 when time ran out first.
func (s *Server) waitJob(r *request) (any, error) {
	r.accept("timeout")
	timeout := r.duration("timeout", 30*time.Second, api.MaxWait)
	if r.err != nil {
		return nil, r.err
	}
	ctx, release := s.interruptible(r.Context())
	defer release()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	j, err := job.Wait(ctx, s.log, r.jid())
	if errors.Is(err, context.DeadlineExceeded) {
		// The wait may not have finished even its first reading.
		r.status = http.StatusAccepted
		return s.getJob(r)
	}
	return api.JobOf(j), err
}

func (s *Server) getReturns(r *request) (any, error) {
	j, err := job.Read(r.Context(), s.log, r.jid())
	doc := api.Returns{Returns: map[string]ledger.Value{}}
	for id, m := range j.Minions {
		if m.Event != nil && !slices.Contains(m.Event.Redacted, "return") {
			doc.Returns[id] = pack.Only(m.Event.Data, "return", "retcode", "success", "out")
		}
	}
	return doc, err
}

func (s *Server) listLatest(r *request) (any, error) {
	r.accept("fun", "limit", "cursor")
	page := r.page()
	if !r.query.Has("fun") {
		r.fail("name a function with fun=")
	}
	if r.err != nil {
		return nil, r.err
	}
	events, next, err := job.Latest(r.Context(), s.log, s.views, r.query.Get("fun"), page)
	return api.PageOf(events, next, api.EventOf), err
}

func (s *Server) listMinionIDs(r *request) (any, error) {
	r.accept("limit", "cursor")
	page := r.page()
	if r.err != nil {
		return nil, r.err
	}
	ids, next, err := job.MinionIDs(r.Context(), s.views, page)
	return api.PageOf(ids, next, func(id string) string { return id }), err
}
