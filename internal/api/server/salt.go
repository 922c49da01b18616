package server

import (
	"bytes"
	"maps"
	"slices"
	"time"

	"jobledger/internal/api"
	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/result"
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
	q := load.Query{Page: r.params.page, ActiveSince: r.params.activeSince, ExceptFun: r.query.Get("except_fun")}
	summaries, next, err := load.List(r.Context(), s.views, q)
	return api.PageOf(summaries, next, outlineOf), err
}

func outlineOf(s load.Summary) api.Outline {
	return api.Outline{JID: s.JID, Load: s.Outline, End: api.TimeOf(s.End)}
}

func (s *Server) getReturns(r *request) (any, error) {
	const field = "returns"
	parts := r.newPartsAnswer()
	// Masked has when each return with secrets taken was recorded, or zero if no master wrote it.
	answer, masked := r.newWideAnswer(), map[string]time.Time{}
	found, err := job.VisitReturns(r.Context(), s.log, r.path("jid"), func(e ledger.Event) error {
		delete(masked, e.Minion)
		if e.Redacted != nil && !result.WasKept(e.Payload().Value, e.Redacted) {
			delete(answer.entries, e.Minion)
			return nil
		}
		if e.Redacted != nil && bytes.Contains(result.AsCachedReturn(e.Data), []byte(result.Masked)) {
			masked[e.Minion] = time.Time{}
			if ofMaster(e.Record) {
				masked[e.Minion] = e.Recorded
			}
		}
		encode := func(w *msgpack.Writer) { w.Only(e.Data, result.CachedKeys...) }
		// A trimmed copy may yet be replaced, and a large return must not wait in memory for the client.
		if parts == nil || len(e.Data) > partSize || result.Trimmed(e.Data) {
			return answer.set(e.Minion, encode)
		}
		delete(answer.entries, e.Minion)
		if err := parts.next.set(e.Minion, encode); err != nil {
			return err
		}
		return parts.sendIfFull(api.Returns{}, field)
	})
	if err != nil {
		return nil, err
	} else if found.Damage == nil && !found.Whole && s.damaged(r.Context()) {
		found.Damage = []string{holesNote}
	}
	doc := api.Returns{Trimmed: found.Trimmed, Damage: found.Damage, Masked: slices.Sorted(maps.Keys(masked))}
	doc.JustMasked = slices.DeleteFunc(slices.Clone(doc.Masked), func(id string) bool { return time.Since(masked[id]) >= time.Second })
	if parts == nil {
		return nil, answer.send(doc, field)
	}
	return nil, parts.finish(api.Returns{}, answer, doc, field)
}

func (s *Server) listLatest(r *request) (any, error) {
	if !r.query.Has("fun") {
		return nil, invalid("name a function with fun=")
	}
	events, next, err := job.Latest(r.Context(), s.log, s.views, r.query.Get("fun"), r.params.page)
	return api.PageOf(events, next, api.EventOf), err
}

func (s *Server) listMinionIDs(r *request) (any, error) {
	ids, next, err := job.MinionIDs(r.Context(), s.views, r.params.page)
	return api.PageOf(ids, next, itself), err
}
