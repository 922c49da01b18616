package notify

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"strings"
	"time"

	"jobledger/internal/api"
	"jobledger/internal/result"
	"jobledger/projections/states"
)

// A cause opens when a return brings a failure that is new on its minion. So what was failing before
// a receiver came, or is only imported, opens none. It is resolved when no minion has it any more.
type cause struct {
	// The wave's Minions are all that have had it. It is due to open, and has no Due afterwards.
	wave
	// Gone is since when no minion has had it.
	Gone time.Time `json:"gone,omitzero"`
	// Relapses counts the times in a row that it came back within the flap wait.
	Relapses int               `json:"relapses,omitempty"`
	Example  states.FailureRef `json:"example"`
}

// resolved is what is left of a cause, for the flap wait.
type resolved struct {
	At       time.Time `json:"at"`
	Relapses int       `json:"relapses,omitempty"`
}

// flapRelapses lets a fix fail once. A cause that comes back again is flapping.
const flapRelapses = 2

func (c *cause) open() bool { return c.Due.IsZero() }

func keyOf(texts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(texts, "\x00")))
	return hex.EncodeToString(sum[:8])
}

func causeKey(c result.Cause) string { return keyOf(c.State, c.Function, c.Message) }

func (w *watcher) noteFailures(ctx context.Context, from source, news states.News) error {
	if !w.wants(causeOpened, causeResolved) {
		return nil
	}
	for _, f := range news.Failures {
		key := causeKey(f.Cause)
		c := w.memory.Causes[key]
		if c == nil {
			d := data{Cause: key, State: f.State, Function: f.Function, SLS: f.Source, Message: f.Message, Since: api.TimeOf(news.Run.Time), Revision: api.RevisionOf(news.Run.Revision)}
			c = &cause{wave: w.newWave(message{Type: causeOpened, Data: d, Source: from})}
			if err := w.mask(ctx, &c.message, nil); err != nil {
				return err
			}
			if before, ok := w.memory.Resolved[key]; ok && time.Since(before.At) < w.FlapWait {
				c.Relapses = before.Relapses + 1
			}
			c.Data.Flapping, w.memory.Causes[key] = c.Relapses >= flapRelapses, c
		}
		add(&c.Data.Minions, f.Minion)
		c.Gone, c.Example = time.Time{}, f.FailureRef
	}
	return nil
}

// due reports whether it is time to open a cause, or to resolve it.
func (w *watcher) due(c *cause, now time.Time) bool {
	switch {
	case !c.open():
		return !now.Before(c.Due)
	case c.Gone.IsZero():
		return false
	case c.Data.Flapping:
		return now.Sub(c.Gone) >= max(w.FlapWait, w.GroupWait)
	}
	return now.Sub(c.Gone) >= w.GroupWait
}

// checkCauses holds the causes against the views, and sends those that are due.
func (w *watcher) checkCauses(ctx context.Context, now time.Time) error {
	var opening, resolving bool
	for _, c := range w.memory.Causes {
		if w.due(c, now) {
			opening, resolving = opening || !c.open(), resolving || c.open()
		}
	}
	if len(w.memory.Causes) == 0 || !w.checks.due() || !w.stirred && !opening && !resolving {
		return nil
	}
	defer w.checks.done(now, 0)
	current, err := w.currentCauses(ctx, opening)
	if err != nil {
		return err
	}
	w.changed = true
	followed := map[*states.Cause]*cause{}
	for _, key := range w.causesInOrder() {
		if err := w.follow(ctx, key, current, followed, now); err != nil {
			return err
		}
	}
	for _, key := range w.causesInOrder() {
		switch c := w.memory.Causes[key]; {
		case !w.due(c, now):
		case !c.open():
			c.Due = time.Time{}
			w.enqueue(c.as(causeOpened), now)
		default:
			delete(w.memory.Causes, key)
			w.memory.Resolved[key] = resolved{c.Gone, c.Relapses}
			w.enqueue(c.as(causeResolved), now)
		}
	}
	maps.DeleteFunc(w.memory.Resolved, func(_ string, r resolved) bool { return now.Sub(r.At) >= w.FlapWait })
	w.stirred = false
	return nil
}

func (c *cause) as(kind string) message {
	m := c.message
	m.Type = kind
	if kind == causeOpened {
		m.Data.FixedRevision = nil
	}
	return m
}

// causesInOrder returns the keys of the open causes first, and then of the others by their age.
func (w *watcher) causesInOrder() []string {
	all := w.memory.Causes
	return slices.SortedFunc(maps.Keys(all), func(a, b string) int {
		return cmp.Or(all[a].Due.Compare(all[b].Due), all[a].Gone.Compare(all[b].Gone), cmp.Compare(a, b))
	})
}

// currentCauses returns those of the receiver's minions, under the key of each of their spellings.
func (w *watcher) currentCauses(ctx context.Context, dated bool) (map[string]*states.Cause, error) {
	passes, err := w.minionFilter(ctx)
	if err != nil {
		return nil, err
	}
	standings, err := states.Standings(ctx, w.Views)
	if err != nil {
		return nil, err
	}
	read := states.UndatedCauses
	if dated {
		read = states.Causes
	}
	all, err := read(ctx, w.Views, slices.DeleteFunc(slices.Sorted(maps.Keys(standings)), func(id string) bool { return !passes(id) }))
	byKey := map[string]*states.Cause{}
	for i, c := range all {
		for _, spelling := range c.Spellings {
			byKey[causeKey(spelling)] = &all[i]
		}
	}
	return byKey, err
}

// follow brings one cause up to date. Of two that prove to be the same, the earlier stays.
func (w *watcher) follow(ctx context.Context, key string, current map[string]*states.Cause, followed map[*states.Cause]*cause, now time.Time) error {
	c, is := w.memory.Causes[key], current[key]
	if is == nil && c.Gone.IsZero() {
		sequel, err := states.SequelOf(ctx, w.Views, c.Example)
		if err != nil {
			return err
		}
		// A redaction changes the words of a cause, and does not end it.
		if len(sequel.Causes) == 1 {
			is = current[causeKey(sequel.Causes[0])]
		}
		if is == nil {
			c.Gone = now
			if sequel.Latest.JID != c.Example.JID && sequel.Causes != nil {
				c.Data.FixedRevision = api.RevisionOf(sequel.Latest.Revision)
			}
		} else if renamed := causeKey(sequel.Causes[0]); w.memory.Causes[renamed] == nil {
			delete(w.memory.Causes, key)
			key, w.memory.Causes[renamed] = renamed, c
		}
	}
	if is == nil {
		return nil
	}
	if earlier := followed[is]; earlier != nil && !c.open() {
		add(&earlier.Data.Minions, c.Data.Minions...)
		delete(w.memory.Causes, key)
		return nil
	}
	followed[is] = c
	add(&c.Data.Minions, is.Minions...)
	c.Gone, c.Example, c.Data.FixedRevision = time.Time{}, is.Example, nil
	if !c.open() && is.First != "" {
		c.Data.Since, c.Data.Revision, c.Data.PassedRevision = api.TimeOf(is.Since), api.RevisionOf(is.FirstFailed.Revision), api.RevisionOf(is.LastPassed.Revision)
	}
	return nil
}
