package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"jobledger/internal/api"
	"jobledger/internal/budget"
	"jobledger/internal/encoding/input"
	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/result"
	"jobledger/ledger"
	"jobledger/projections/job"
)

// getJob goes by the view, unless it is asked for the past. The returns come from the log.
func (s *Server) getJob(r *request) (any, error) {
	if r.query.Has("at") {
		return nil, s.answerJob(r, job.Verdicts{})
	}
	v, err := job.VerdictsOf(r.Context(), s.views, r.path("jid"), r.query["minion"]...)
	if err != nil {
		return nil, err
	}
	return nil, s.answerJob(r, v)
}

// waitJob answers 200 when the job is complete, and 202 when time ran out first.
func (s *Server) waitJob(r *request) (any, error) {
	ctx, err := s.beginLongPoll(r)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, r.params.timeout)
	defer cancel()
	v, err := job.AwaitVerdicts(ctx, s.log, s.views, r.path("jid"))
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		r.status = http.StatusAccepted
		return s.getJob(r)
	case err != nil:
		return nil, err
	}
	return nil, s.answerJob(r, v)
}

// answerJob folds the job from the log if the view lacks it, or the log does not bear the view out.
func (s *Server) answerJob(r *request, v job.Verdicts) error {
	if v.Status != "" {
		if err := s.sendJob(r, v); !errors.Is(err, job.ErrNotInLog) {
			return err
		}
	}
	j, err := s.foldJob(r)
	budget.Settle(r.Context())
	if j.Damage != nil {
		s.maintenance.Missed(j.JID, j.Damage[0])
	}
	if errors.Is(err, ledger.ErrNotFound) && s.damaged(r.Context()) {
		return fmt.Errorf("%w (%s)", err, holesNote)
	} else if err != nil {
		return err
	}
	return s.sendJob(r, job.Verdicts{Job: j})
}

func (s *Server) foldJob(r *request) (job.Job, error) {
	if !r.query.Has("at") {
		return job.Show(r.Context(), s.log, s.views, r.path("jid"), job.Nobody)
	}
	at, err := s.position(r)
	if err != nil {
		return job.Job{}, err
	}
	return job.ShowAt(r.Context(), s.log, s.views, r.path("jid"), at.Seq, job.Nobody)
}

// holesNote is for a job that may lack what the log has lost. Once the views
// are rebuilt, nothing tells whose events those were.
const holesNote = "the ledger has lost events, and some may be this job's; see ledger status"

func (s *Server) damaged(ctx context.Context) bool {
	status, err := s.maintenance.Status(ctx)
	return err == nil && len(status.Damage) > 0
}

func (s *Server) sendJob(r *request, v job.Verdicts) error {
	chosen, err := r.chooseMinions(v.Job)
	if err != nil {
		return err
	}
	// A likeness would confirm a guess at a result, so a token without results gets their outlines.
	omit := r.params.maxResults > 0 && len(chosen) > r.params.maxResults && (r.scope == nil || !r.scope.NoResults)
	// Only a request for all minions, or known damage, is worth a search for losses among the others.
	thorough := !r.query.Has("minion") && !r.query.Has("verdict") || s.damaged(r.Context())
	answer := r.newWideAnswer()
	err = v.Visit(r.Context(), s.log, thorough, func(id string, _ job.Verdict) bool { return chosen[id] }, func(id string, m job.Minion) error {
		doc := minionOf(m)
		if !r.scope.NarrowMinion(v.Fun, id, &doc) {
			return nil
		} else if omit && m.Event != nil && result.WasKept(doc.Value, doc.Redacted) {
			doc = doc.WithoutResults()
			doc.Omitted = m.Likeness()
		}
		value := doc.Value
		doc.Value = nil
		frame, err := msgpack.Marshal(doc)
		if err != nil {
			return err
		}
		return answer.set(id, func(w *msgpack.Writer) { w.Replacing(frame, result.ValueKey, func() { w.Value(value) }) })
	})
	if err != nil {
		return err
	}
	whole := v.Counts[job.Pending]+v.Counts[job.Missing] == 0 && (v.Published || v.SelfStarted)
	if v.Damage == nil && !whole && s.damaged(r.Context()) {
		v.Damage = []string{holesNote}
	}
	doc, err := r.scope.Narrow(jobOf(v.Job))
	if err != nil {
		return err
	}
	return answer.send(doc, api.MinionsField)
}

// chooseMinions returns those that are named and have one of the verdicts, where the request
// gives any. A name is a glob only if it is no minion's id.
func (r *request) chooseMinions(j job.Job) (map[string]bool, error) {
	chosen, names := map[string]bool{}, r.query["minion"]
	choose := func(id string) {
		if r.params.verdicts == nil || slices.Contains(r.params.verdicts, j.Minions[id].Verdict) {
			chosen[id] = true
		}
	}
	if names == nil {
		for id := range j.Minions {
			choose(id)
		}
	}
	for _, name := range names {
		if _, ok := j.Minions[name]; ok {
			choose(name)
			continue
		}
		matches, found := input.Glob(name), false
		for id := range j.Minions {
			if matches(id) {
				choose(id)
				found = true
			}
		}
		if !found {
			return nil, fmt.Errorf("minion %q in job %q: %w", name, j.JID, ledger.ErrNotFound)
		}
	}
	return chosen, nil
}
