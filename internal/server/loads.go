package server

import (
	"jobledger/internal/api"
	"jobledger/projections/load"
)

func (s *Server) getLoad(r *request) (any, error) {
	l, err := load.Get(r.Context(), s.log, s.views, r.jid())
	return api.Load{Load: l.Data, Minions: l.Minions}, err
}

func (s *Server) getOutline(r *request) (any, error) {
	summary, err := load.Summarize(r.Context(), s.views, r.jid())
	return outlineOf(summary), err
}

func (s *Server) listLoads(r *request) (any, error) {
	r.accept("active_since", "except_fun", "limit", "cursor")
	q := load.Query{Page: r.page(), ActiveSince: r.time("active_since"), ExceptFun: r.query.Get("except_fun")}
	if r.err != nil {
		return nil, r.err
	}
	summaries, next, err := load.List(r.Context(), s.views, q)
	return api.PageOf(summaries, next, outlineOf), err
}

func outlineOf(s load.Summary) api.Outline {
	return api.Outline{JID: s.JID, Load: s.Outline, End: api.TimeOf(s.End)}
}
