package server

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"jobledger/internal/api"
	"jobledger/internal/fleet"
	"jobledger/internal/history"
	"jobledger/ledger"
	"jobledger/projections"
	"jobledger/projections/job"
	"jobledger/projections/states"
)

// These routes start from a file, a state or a text, and not from a job.

func (s *Server) listStateChanges(r *request) (any, error) {
	changes, next, err := states.Changes(r.Context(), s.log, s.views, states.ChangeQuery{
		Page: r.params.page, Name: r.query.Get("name"), State: r.query.Get("state"), Source: r.query.Get("sls"), Minion: r.query.Get("minion"),
		Since: r.params.since, Until: r.params.until, Corrective: r.params.corrective,
	})
	return api.PageOf(changes, next, changeOf), err
}

func (r *request) stateQuery(views *projections.Store) (q states.Query, err error) {
	only := r.params.only
	q = states.Query{
		State: r.query.Get("state"), Source: r.query.Get("sls"), Skip: int(r.sequence("cursor", r.params.page.Cursor)), Limit: r.params.page.Limit,
		Failing: slices.Contains(only, "failing"), Drifted: slices.Contains(only, "drifted"), Flapping: slices.Contains(only, "flapping"), Slow: slices.Contains(only, "slow"),
	}
	q.Minions, err = fleet.InService(r.Context(), views, r.query.Get("minion"))
	return q, cmp.Or(r.err, err)
}

func nextOf(q states.Query, more bool) string {
	if !more {
		return ""
	}
	return fmt.Sprint(q.Skip + q.Limit)
}

func (s *Server) listStates(r *request) (any, error) {
	q, err := r.stateQuery(s.views)
	if err != nil {
		return nil, err
	}
	page, more, err := states.List(r.Context(), s.views, q)
	return api.PageOf(page, nextOf(q, more), stateOf), err
}

func (s *Server) getState(r *request) (any, error) {
	q, err := r.stateQuery(s.views)
	if err != nil {
		return nil, err
	}
	page, more, err := states.Show(r.Context(), s.views, r.path("state"), q)
	if err == nil && len(page) == 0 && q.Skip == 0 {
		err = fmt.Errorf("state %.200q on any of these minions: %w; ledger state list has the ids", r.path("state"), ledger.ErrNotFound)
	}
	return api.PageOf(page, nextOf(q, more), instanceOf), err
}

func (s *Server) search(ctx context.Context, r *request) (any, error) {
	q := history.Search{Page: r.params.page, Text: r.query.Get("text"), Minion: r.query.Get("minion"), Fun: r.query.Get("fun"), Since: r.params.since, Until: r.params.until}
	var err error
	if r.query.Has("at") {
		var at api.Position
		at, err = s.position(r)
		q.Through = at.Seq
	} else {
		q.Through, err = s.log.Head(ctx)
	}
	if err = cmp.Or(err, r.hold(s.limits.searches, 1)); err != nil {
		return nil, err
	}
	hits, err := q.Run(ctx, s.storage, s.views)
	return api.Hits{Page: api.PageOf(hits.Items, hits.Next, hitOf), Progress: hits.Progress, Lost: hits.Lost}, err
}

func (s *Server) diffJobs(ctx context.Context, r *request) (any, error) {
	if !r.query.Has("to") {
		return nil, invalid("name the later job with to=")
	}
	all, err := fleet.Diff(ctx, s.log, s.views, r.path("jid"), r.query.Get("to"), r.query.Get("minion"))
	return pageOf(r, all, err, itself)
}

func (s *Server) listJobTargets(r *request) (any, error) {
	ids, next, err := job.Targets(r.Context(), s.log, s.views, r.path("jid"), r.params.verdicts, r.params.page)
	return api.PageOf(ids, next, itself), err
}

func itself[T any](item T) T { return item }
