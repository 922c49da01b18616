package notify

import (
	"context"
	"slices"
	"time"

	"jobledger/internal/api"
	"jobledger/internal/encoding/input"
	"jobledger/projections/job"
)

// drainTime is how long spools get to drain after a server's start. Until then, minions may only seem silent.
const drainTime = 2 * time.Minute

// listen reports the minions that have fallen silent since it last did, and those that have returned.
func (w *watcher) listen(ctx context.Context, now time.Time) error {
	m := &w.memory
	due := func(kind string) bool { return m.Waves[kind] != nil && !now.Before(m.Waves[kind].Due) }
	if !w.wants(minionSilent, minionReturned) {
		m.Silent, m.Listened = nil, now
		delete(m.Waves, minionSilent)
		delete(m.Waves, minionReturned)
		return nil
	} else if !w.listening.due() && !due(minionSilent) && !due(minionReturned) {
		return nil
	}
	passes, err := w.minionFilter(ctx)
	if err != nil {
		return err
	}
	limit := now.Add(-w.SilentAfter)
	quiet, _, err := job.Minions(ctx, w.Views, job.MinionQuery{SilentSince: limit, Only: passes})
	if err != nil {
		return err
	}
	w.listening.done(now, min(w.SilentAfter/10, time.Minute))

	var silent, fallen []string
	drained := now.Sub(w.began) >= min(drainTime, w.SilentAfter)
	for _, a := range quiet {
		if last := a.Unheard; !last.IsZero() && last.Before(limit) {
			silent = append(silent, a.ID)
			if drained && !last.Add(w.SilentAfter).Before(m.Listened) && !has(m.Silent, a.ID) {
				fallen = append(fallen, a.ID)
			}
		}
	}
	back, _, err := job.Minions(ctx, w.Views, job.MinionQuery{
		Only: func(id string) bool { return has(m.Silent, id) && passes(id) },
		Keep: func(a job.Activity) bool { return !a.Seen.Before(limit) },
	})
	if err != nil {
		return err
	}
	if drained {
		m.Listened = now
	}
	// A minion that is retired, or whose jobs are gone, has not returned.
	returned := api.List(back, func(a job.Activity) string { return a.ID })
	m.Silent = slices.DeleteFunc(m.Silent, func(id string) bool { return !has(silent, id) && !has(returned, id) })

	for _, id := range w.gather(minionSilent, fallen, now, func(id string) bool { return has(silent, id) }) {
		add(&m.Silent, id)
	}
	told := w.gather(minionReturned, returned, now, func(id string) bool { return has(returned, id) })
	m.Silent, w.changed = slices.DeleteFunc(m.Silent, func(id string) bool { return has(told, id) }), true
	return nil
}

// gather adds minions to the wave of a type, and keeps those for which it still holds. It returns them if it has sent the wave.
func (w *watcher) gather(kind string, minions []string, now time.Time, holds func(string) bool) []string {
	waves := w.memory.Waves
	if waves[kind] == nil {
		waves[kind] = &wave{message{Type: kind}, now.Add(w.GroupWait)}
	}
	next := waves[kind]
	add(&next.Data.Minions, minions...)
	next.Data.Minions = slices.DeleteFunc(next.Data.Minions, func(id string) bool { return !holds(id) })
	if len(next.Data.Minions) > 0 && now.Before(next.Due) {
		return nil
	}
	delete(waves, kind)
	if len(next.Data.Minions) > 0 {
		w.enqueue(w.silence(kind, next.Data.Minions), now)
	}
	return next.Data.Minions
}

func (w *watcher) silence(kind string, minions []string) message {
	m := message{Type: kind, Data: data{Minions: slices.Clone(minions)}}
	if kind == minionSilent {
		m.Data.Message = "no answer in " + input.FormatDuration(w.SilentAfter)
	}
	return m
}
