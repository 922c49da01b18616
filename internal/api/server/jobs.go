package server

import (
	"cmp"
	"slices"
	"time"

	"jobledger/internal/api"
	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/fleet"
	"jobledger/ledger"
	"jobledger/projections/job"
)

func (r *request) jobQuery() job.Query {
	return job.Query{
		Page: r.params.page, Fun: r.query.Get("fun"), Target: r.query.Get("tgt"), User: r.query.Get("user"), Minion: r.query.Get("minion"),
		Source: r.params.source, Statuses: r.params.statuses, Metadata: r.query["metadata"], Since: r.params.since, Until: r.params.until, Lookups: r.params.all,
	}
}

func (s *Server) listJobs(r *request) (any, error) {
	q := r.jobQuery()
	if name := r.query.Get("service"); name != "" {
		var err error
		if q.Tenures, err = fleet.Tenures(r.Context(), s.views, name); err != nil {
			return nil, err
		} else if r.scope != nil && !slices.ContainsFunc(q.Tenures, func(t job.Tenure) bool { return r.scope.Sees(t.Minion) }) {
			return nil, ledger.ErrNotFound
		}
	}
	jobs, next, err := job.List(r.Context(), s.views, q)
	return api.PageOf(jobs, next, summaryOf), err
}

func (s *Server) getSummary(r *request) (any, error) {
	summary, err := job.Summarize(r.Context(), s.views, r.path("jid"))
	return summaryOf(summary), err
}

func (s *Server) getOutcomes(r *request) (any, error) {
	q := job.OutcomesQuery{JID: r.path("jid"), Minion: r.query.Get("minion"), Like: r.query.Get("like")}
	if !r.query.Has("at") {
		outcomes, err := job.OutcomesOf(r.Context(), s.log, s.views, q)
		return outcomesOf(outcomes), err
	}
	at, err := s.position(r)
	if err != nil {
		return nil, err
	}
	outcomes, err := job.OutcomesAt(r.Context(), s.log, s.views, q, at.Seq)
	return outcomesOf(outcomes), err
}

func (s *Server) getTrend(r *request) (any, error) {
	until := cmp.Or(r.params.until, time.Now())
	since := cmp.Or(r.params.since, until.Add(-24*time.Hour))
	periods, err := job.Trend(r.Context(), s.views, since, until, r.params.step)
	return api.PageOf(periods, "", periodOf), err
}

func (s *Server) closeOld(r *request) (any, error) {
	doc, err := r.document()
	if err != nil {
		return nil, err
	}
	var jids []string
	if list := msgpack.Get(doc, "jids"); msgpack.KindOf(list) != msgpack.Array || msgpack.Len(list) > api.MaxBatch || msgpack.Unmarshal(list, &jids) != nil {
		return nil, invalid(`the body must be {"jids": [...]}, with at most %d strings`, api.MaxBatch)
	}
	slices.Sort(jids)
	missing, err := s.timeouts.CloseOld(r.Context(), slices.Compact(jids), time.Now())
	return api.Closed{Missing: missing}, err
}

func (s *Server) listOverdue(r *request) (any, error) {
	jobs, err := s.timeouts.Overdue(r.Context(), r.query.Get("master"), time.Now())
	return api.Overdue{
		Jobs: api.List(jobs, func(o job.Overdue) api.OverdueJob { return api.OverdueJob(o) }),
		Poll: s.timeouts.PollInterval().Seconds(), Heartbeat: s.timeouts.HeartbeatInterval().Seconds(),
	}, err
}
