package server

import (
	"jobledger/internal/api"
	"jobledger/projections"
	"jobledger/projections/job"
)

func (s *Server) listMinions(r *request, views *projections.Store) (any, error) {
	q := job.MinionQuery{Page: r.params.page, Verdicts: r.params.verdicts, SilentSince: r.params.silentSince, ID: r.query.Get("id"), Runs: r.params.runs}
	if q.Runs*q.Limit > api.MaxPage {
		return nil, invalid("a page has at most %d runs in all: lower runs or limit", api.MaxPage)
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
	parts, next, err := job.History(r.Context(), views, q)
	return api.PageOf(parts, next, partOf), err
}

func (s *Server) listCauses(r *request, views *projections.Store) (any, error) {
	q := job.MinionQuery{SilentSince: r.params.silentSince}
	causes, err := job.Causes(r.Context(), views, q)
	return pageOf(r, causes, err, causeOf)
}
