package notify

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"jobledger/internal/api"
	"jobledger/projections/states"
)

// A wave is a message that gathers minions until it is due.
type wave struct {
	message
	Due time.Time `json:"due,omitzero"`
}

func (w *watcher) newWave(m message) wave { return wave{m, time.Now().Add(w.GroupWait)} }

// noteCorrections adds a run's corrective changes to the wave of each state.
func (w *watcher) noteCorrections(ctx context.Context, from source, news states.News) error {
	if !w.wants(changeCorrective) {
		return nil
	}
	for _, c := range news.Corrections {
		key := keyOf(c.State, c.Function, c.Source)
		if w.memory.Waves[key] == nil {
			d := data{State: c.State, Function: c.Function, SLS: c.Source, Name: c.Name, Since: api.TimeOf(c.Run.Time), Revision: api.RevisionOf(c.Run.Revision)}
			next := w.newWave(message{Type: changeCorrective, Data: d, Source: from})
			if err := w.mask(ctx, &next.message); err != nil {
				return err
			}
			w.memory.Waves[key] = &next
		}
		add(&w.memory.Waves[key].Data.Minions, c.Minion)
		add(&w.memory.Waves[key].Data.JIDs, c.Run.JID)
	}
	return nil
}

func (w *watcher) flushChanges(now time.Time) {
	all := w.memory.Waves
	for _, key := range slices.SortedFunc(maps.Keys(all), func(a, b string) int { return cmp.Or(all[a].Due.Compare(all[b].Due), cmp.Compare(a, b)) }) {
		if all[key].Type == changeCorrective && !now.Before(all[key].Due) {
			w.enqueue(all[key].message, now)
			delete(all, key)
		}
	}
}
