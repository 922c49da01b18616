package server

import (
	"slices"

	"jobledger/internal/api"
	"jobledger/internal/pack"
	"jobledger/ledger"
	"jobledger/projections/job"
	"jobledger/projections/load"
)

// These routes answer in the shapes of Salt's job cache.

func (s *Server) getLoad(r *request) (any, error) {
	l, err := load.Get(r.Context(), s.log, s.views, r.path("jid"))
	return api.Load{Load: l.Data, Minions: l.Minions}, err
}

func (s *Server) getOutline(r *request) (any, error) {
	summary, err := load.Summarize(r.Context(), s.views, r.path("jid"))
	return outlineOf(summary), err
}

func (s *Server) listLoads(r *request) (any, error) {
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

func (s *Server) getReturns(r *request) (any, error) {
	j, err := job.Read(r.Context(), s.log, r.path("jid"))
	if err == nil {
		err = s.admitHoles(r.Context(), &j, nil)
	}
	doc := api.Returns{Returns: map[string]ledger.Value{}, Damage: j.Damage}
	for id, m := range j.Minions {
		if m.Event != nil && (m.Return != nil || !slices.Contains(m.Event.Redacted, "return")) {
			doc.Returns[id] = pack.Only(m.Event.Data, "return", "retcode", "success", "out")
		}
		if m.Trimmed {
			doc.Trimmed = append(doc.Trimmed, id)
		}
	}
	slices.Sort(doc.Trimmed)
	return doc, err
}

func (s *Server) listLatest(r *request) (any, error) {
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
	page := r.page()
	if r.err != nil {
		return nil, r.err
	}
	ids, next, err := job.MinionIDs(r.Context(), s.views, page)
	return api.PageOf(ids, next, func(id string) string { return id }), err
}
