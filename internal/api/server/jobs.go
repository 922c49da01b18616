package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"jobledger/internal/api"
	"jobledger/internal/budget"
	"jobledger/internal/encoding/input"
	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/fleet"
	"jobledger/ledger"
	"jobledger/projections"
	"jobledger/projections/job"
)

func (r *request) jobQuery() job.Query {
	return job.Query{
		Page: r.params.page, Fun: r.query.Get("fun"), Target: r.query.Get("tgt"), User: r.query.Get("user"), Minion: r.query.Get("minion"),
		Statuses: r.params.statuses, Metadata: r.query["metadata"], Since: r.params.since, Until: r.params.until, Lookups: r.params.all,
	}
}

func (s *Server) listJobs(r *request, views *projections.Store) (any, error) {
	q := r.jobQuery()
	if name := r.query.Get("service"); name != "" {
		var err error
		if q.Tenures, err = fleet.Tenures(r.Context(), views, name); err != nil {
			return nil, err
		} else if r.scope != nil && !slices.ContainsFunc(q.Tenures, func(t job.Tenure) bool { return r.scope.Sees(t.Minion) }) {
			return nil, ledger.ErrNotFound
		}
	}
	jobs, next, err := job.List(r.Context(), views, q)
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

func (s *Server) getTrend(r *request, views *projections.Store) (any, error) {
	until := cmp.Or(r.params.until, time.Now())
	since := cmp.Or(r.params.since, until.Add(-24*time.Hour))
	periods, err := job.Trend(r.Context(), views, since, until, r.params.step)
	return api.PageOf(periods, "", periodOf), err
}

func (s *Server) getJob(r *request) (any, error) {
	j, err := s.showJob(r, r.asksFor(r.params.verdicts))
	if err == nil {
		err = keepMinions(&j, r.query["minion"])
	}
	if err != nil {
		return nil, err
	}
	return withVerdicts(j, r.params.verdicts), nil
}

// withVerdicts returns a job with the minions that have one of them, if any are named.
func withVerdicts(j job.Job, verdicts []job.Verdict) api.Job {
	if len(verdicts) > 0 {
		maps.DeleteFunc(j.Minions, func(_ string, m job.Minion) bool { return !slices.Contains(verdicts, m.Verdict) })
	}
	return jobOf(j)
}

// asksFor returns the filter of the minions that may be in the answer.
func (r *request) asksFor(verdicts []job.Verdict) job.Filter {
	var patterns []func(string) bool
	for _, name := range r.query["minion"] {
		patterns = append(patterns, input.Glob(name))
	}
	return func(minion string, v job.Verdict) bool {
		named := patterns == nil || slices.ContainsFunc(patterns, func(matches func(string) bool) bool { return matches(minion) })
		return named && (verdicts == nil || slices.Contains(verdicts, v))
	}
}

func (s *Server) showJob(r *request, only job.Filter) (j job.Job, err error) {
	if !r.query.Has("at") {
		j, err = job.Show(r.Context(), s.log, s.views, r.path("jid"), only)
	} else if at, failed := s.position(r); failed != nil {
		return j, failed
	} else {
		j, err = job.ShowAt(r.Context(), s.log, s.views, r.path("jid"), at.Seq, only)
	}
	if j.Damage != nil {
		s.maintenance.Missed(j.JID, j.Damage[0])
	}
	return j, s.warnOfHoles(r.Context(), &j, err)
}

// warnOfHoles says so where a job may lack what the log has lost. Once the views
// are rebuilt, nothing tells whose events those were.
func (s *Server) warnOfHoles(ctx context.Context, j *job.Job, err error) error {
	unknown := errors.Is(err, ledger.ErrNotFound)
	if !unknown && (err != nil || j.Damage != nil || j.Counts[job.Pending]+j.Counts[job.Missing] == 0 && (j.Published || j.SelfStarted)) {
		return err
	}
	if !s.damaged(ctx) {
		return err
	} else if unknown {
		return fmt.Errorf("%w (%s)", err, holesNote)
	}
	j.Damage = []string{holesNote}
	return nil
}

const holesNote = "the ledger has lost events, and some may be this job's; see ledger status"

func (s *Server) damaged(ctx context.Context) bool {
	status, err := s.maintenance.Status(ctx)
	return err == nil && len(status.Damage) > 0
}

// keepMinions narrows a job to the minions named. A name is a glob only if it
// is no minion's id.
func keepMinions(j *job.Job, names []string) error {
	if len(names) == 0 {
		return nil
	}
	kept := map[string]job.Minion{}
	for _, name := range names {
		if m, ok := j.Minions[name]; ok {
			kept[name] = m
			continue
		}
		matches, found := input.Glob(name), false
		for id, m := range j.Minions {
			if matches(id) {
				kept[id], found = m, true
			}
		}
		if !found {
			return fmt.Errorf("minion %q in job %q: %w", name, j.JID, ledger.ErrNotFound)
		}
	}
	j.Minions = kept
	return nil
}

// waitJob answers 200 when the job is complete, and 202 when time ran out first.
func (s *Server) waitJob(r *request) (any, error) {
	ctx, err := s.beginLongPoll(r)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, r.params.timeout)
	defer cancel()
	j, err := job.Wait(ctx, s.log, r.path("jid"), r.asksFor(r.params.verdicts))
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		// The wait may not have finished even its first reading.
		r.status = http.StatusAccepted
		budget.Settle(ctx)
		return s.getJob(r)
	case err != nil:
		return nil, err
	}
	err = job.Annotate(r.Context(), s.views, &j)
	return withVerdicts(j, r.params.verdicts), err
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
