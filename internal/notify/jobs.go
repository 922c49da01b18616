package notify

import (
	"context"
	"slices"
	"strings"
	"time"

	"jobledger/internal/api"
	"jobledger/internal/result"
	"jobledger/projections/job"
)

// maxTold is how many jobs are remembered, so that a late return does not report its job again.
const maxTold = 5000

// An ending is a job as one receiver sees it: with its own minions, which decide whether it failed or is incomplete.
type ending struct {
	job.Summary
	kind     string
	setbacks []job.Setback
}

func (e ending) key() string { return keyOf(e.JID, e.kind) }

// endings returns those of some jobs that the receiver has yet to hear of.
func (w *watcher) endings(ctx context.Context, jids []string) (all []ending, _ error) {
	ended, err := job.BadEndings(ctx, w.Views, jids)
	if err != nil || len(ended) == 0 {
		return nil, err
	}
	passes, err := w.minionFilter(ctx)
	if err != nil {
		return nil, err
	}
	others := func(s job.Setback) bool { return !passes(s.Minion) }
	for _, j := range ended {
		if j.Seq <= w.memory.Restored { // it was open in the backup, and only times out here
			continue
		}
		e := ending{j.Summary, jobFailed, slices.DeleteFunc(j.Failed, others)}
		if len(e.setbacks) == 0 {
			e = ending{j.Summary, jobIncomplete, slices.DeleteFunc(j.Missing, others)}
		}
		if len(e.setbacks) > 0 && w.wants(e.kind) && w.passesJob(j.Summary) && !slices.Contains(w.memory.Told, e.key()) {
			all = append(all, e)
		}
	}
	return all, nil
}

func (w *watcher) noteJobs(ctx context.Context, jids []string) error {
	if len(jids) == 0 || !w.wants(jobFailed, jobIncomplete) {
		return nil
	}
	ended, err := w.endings(ctx, jids)
	for _, e := range ended {
		if len(w.memory.Ended) == 0 {
			w.memory.EndedDue = time.Now().Add(w.GroupWait)
		}
		add(&w.memory.Ended, e.JID)
	}
	return err
}

// flushJobs sends one message for each type and function, since a schedule makes a job for each minion.
// It looks again, for a job may have gone on. That one is noted anew when it ends.
func (w *watcher) flushJobs(ctx context.Context, now time.Time) error {
	m := &w.memory
	if len(m.Ended) == 0 || now.Before(m.EndedDue) {
		return nil
	}
	ended, err := w.endings(ctx, m.Ended)
	if err != nil {
		return err
	}
	var messages []message
	for _, e := range ended {
		function := result.Truncate(strings.Join(result.Functions(e.Fun), ","))
		i := slices.IndexFunc(messages, func(m message) bool { return m.Type == e.kind && m.Data.Function == function })
		if i < 0 {
			d := data{Function: function, Message: e.setbacks[0].Reason, Since: api.TimeOf(e.Time)}
			i, messages = len(messages), append(messages, message{Type: e.kind, Data: d, Source: source{e.setbacks[0].Seq, e.JID}})
			if err := w.mask(ctx, &messages[i]); err != nil {
				return err
			}
		}
		d := &messages[i].Data
		add(&d.JIDs, e.JID)
		add(&d.Minions, api.List(e.setbacks, func(s job.Setback) string { return s.Minion })...)
		if e.User != "" {
			add(&d.Users, result.Truncate(e.User))
		}
	}
	for _, next := range messages {
		w.enqueue(next, now)
	}
	m.Told = append(m.Told, api.List(ended, ending.key)...)
	m.Told, m.Ended, w.changed = m.Told[max(0, len(m.Told)-maxTold):], nil, true
	return nil
}
