package server

import (
	"cmp"
	"slices"
	"time"

	"jobledger/internal/api"
	"jobledger/internal/fleet"
	"jobledger/ledger"
	"jobledger/projections/job"
)

// standings judges minions as of the moment that a request asks about.
func (s *Server) standings(r *request) fleet.Standings {
	return fleet.Standings{Store: s.views, Now: cmp.Or(r.then, time.Now()), SilentAfter: s.silentAfter}
}

func (s *Server) listMinions(r *request) (any, error) {
	q := job.MinionQuery{Page: r.params.page, SilentSince: r.params.silentSince, ID: r.query.Get("id"), Retired: r.params.retired, Runs: r.params.runs}
	if from := r.query.Get("from"); from != "" {
		q.Only = func(id string) bool { return id >= from }
	}
	if q.Runs*q.Limit > api.MaxPage {
		return nil, invalid("a page has at most %d runs in all: lower runs or limit", api.MaxPage)
	}
	minions, next, err := s.standings(r).List(r.Context(), q, r.params.verdicts)
	return api.Page[api.Standing]{Items: minions, Next: next}, err
}

func (s *Server) getMinion(r *request) (any, error) {
	return s.standings(r).Diagnose(r.Context(), r.path("id"))
}

func (s *Server) listHistory(r *request) (any, error) {
	q := r.jobQuery()
	q.Minion = r.path("id")
	parts, next, err := job.History(r.Context(), s.views, q)
	return api.PageOf(parts, next, partOf), err
}

func (s *Server) listCauses(r *request) (any, error) {
	causes, err := s.standings(r).Causes(r.Context(), job.MinionQuery{SilentSince: r.params.silentSince, Retired: r.params.retired})
	return pageOf(r, causes, err, causeOf)
}

// retire takes ids only as they are, and all or none: a typing error must not pass for done.
func (s *Server) retire(r *request) (any, error) {
	var order ledger.Retirement
	if err := r.into(&order, `{"minions": ["web01"], "reason": "decommissioned"}`); err != nil {
		return nil, err
	} else if len(order.Minions) == 0 || len(order.Minions) > api.MaxPage {
		return nil, invalid("name from 1 to %d minions", api.MaxPage)
	}
	slices.Sort(order.Minions)
	order.Minions = slices.Compact(order.Minions)
	if err := job.CheckMinions(r.Context(), s.views, order.Minions); err != nil {
		return nil, err
	}
	seq, err := s.log.Retire(r.Context(), order)
	return api.Retired{Seq: seq, Minions: order.Minions}, err
}
