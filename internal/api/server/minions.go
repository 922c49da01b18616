package server

import (
	"jobledger/internal/api"
	"jobledger/projections"
	"jobledger/projections/job"
)

func (s *Server) listMinions(r *request, views *projections.Store) (any, error) {
	q := job.MinionQuery{Page: r.page(), Verdicts: r.verdicts(), SilentSince: r.time("silent_since"), ID: r.query.Get("id"), Runs: r.number("runs", 0, 100)}
	if q.Runs*q.Limit > api.MaxPage {
		r.fail("a page has at most %d runs in all: lower runs or limit", api.MaxPage)
	}
	if r.err != nil {
		return nil, r.err
	}
	minions, next, err := job.Minions(r.Context(), views, q)
	return api.PageOf(minions, next, standingOf), err
}

func (s *Server) getMinion(r *request, views *projections.Store) (any, error) {
	health, failing, err := job.Diagnose(r.Context(), views, r.path("id"))
	return diagnosisOf(health, failing), err
}

func (s *Server) listHistory(r *request, views *projections.Store) (any, error) {
	q := r.jobQuery()
	q.Minion = r.path("id")
	if r.err != nil {
		return nil, r.err
	}
	parts, next, err := job.History(r.Context(), views, q)
	return api.PageOf(parts, next, partOf), err
}

func (s *Server) listCauses(r *request, views *projections.Store) (any, error) {
	q := job.MinionQuery{SilentSince: r.time("silent_since")}
	if r.err != nil {
		return nil, r.err
	}
	causes, err := job.Causes(r.Context(), views, q)
	return pageOf(r, causes, err, causeOf)
}
