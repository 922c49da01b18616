package notify

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"jobledger/internal/api"
	"jobledger/internal/fleet"
	"jobledger/internal/result"
	"jobledger/projections/job"
	"jobledger/projections/states"
)

const (
	// A flapping cause is told again when it has outbreak times as many minions at once.
	outbreak = 10
	// unansweredTime is how long a resolved cause remembers the minions that still had it.
	unansweredTime = 30 * 24 * time.Hour
)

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
	m := &w.memory
	// Minions fall silent without an event, so it also looks now and then.
	idle := !w.stirred && now.Sub(w.checks.next) < time.Minute
	if len(m.Causes) == 0 || !w.checks.due() || idle && !slices.ContainsFunc(slices.Collect(maps.Values(m.Causes)), func(c *cause) bool { return w.due(c, now) }) {
		return nil
	}
	defer w.checks.done(now, 0)
	if _, err := w.followCauses(ctx, now); err != nil {
		return err
	}
	dated := map[string][]states.Cause{}
	for _, key := range m.causesInOrder() {
		switch c := m.Causes[key]; {
		case !w.due(c, now):
		case !c.open():
			if err := w.date(ctx, key, dated); err != nil {
				return err
			}
			c.Due, c.Fresh, c.Again = time.Time{}, nil, nil
			c.Told, c.Peak, c.Low = len(c.Holders), len(c.Holders), 0
			w.enqueue(c.as(causeOpened), now)
		default:
			delete(m.Causes, key)
			m.Resolved[key] = resolved{c.Gone, c.Relapses, c.Holders}
			w.enqueue(c.as(causeResolved), now)
		}
	}
	maps.DeleteFunc(m.Resolved, func(_ string, r resolved) bool {
		return now.Sub(r.At) >= w.FlapWait && (len(r.Unanswered) == 0 || now.Sub(r.At) >= unansweredTime)
	})
	w.stirred = false
	return nil
}

func (c *cause) as(kind string) message {
	m := c.message
	m.Type = kind
	if kind == causeOpened {
		m.Data.FixedRevision = nil
	} else {
		m.Data.Unanswered = first(c.Holders, listed)
	}
	return m
}

// causesInOrder returns the keys of the open causes first, and then of the others by their age.
func (m *memory) causesInOrder() []string {
	return slices.SortedFunc(maps.Keys(m.Causes), func(a, b string) int {
		return cmp.Or(m.Causes[a].Due.Compare(m.Causes[b].Due), m.Causes[a].Began.Compare(m.Causes[b].Began), cmp.Compare(a, b))
	})
}

// date finds the runs between which a cause began. A wave's causes mostly have the same minions, and share what is known.
func (w *watcher) date(ctx context.Context, key string, known map[string][]states.Cause) (err error) {
	c := w.memory.Causes[key]
	minions := keyOf(c.Fresh...)
	if known[minions] == nil {
		known[minions], err = states.Causes(ctx, w.Views, c.Fresh)
	}
	for _, is := range known[minions] {
		words := result.Cause{State: is.State, Function: is.Function, Message: is.Message}
		if is.First != "" && (causeKey(words) == key || causeKey(words) == c.Named || stateKey(words) == key) {
			c.Data.Since, c.Data.Revision, c.Data.PassedRevision = api.TimeOf(is.Since), api.RevisionOf(is.FirstFailed.Revision), api.RevisionOf(is.LastPassed.Revision)
			break
		}
	}
	return err
}

// failures are those that stand on a receiver's minions, under the keys of their causes and of their states.
type failures struct {
	byCause, byState map[string][]states.Failure
	// unanswering are those of their minions that are silent or missing.
	unanswering []string
}

func (w *watcher) readFailures(ctx context.Context, now time.Time) (failures, error) {
	current := failures{byCause: map[string][]states.Failure{}, byState: map[string][]states.Failure{}}
	passes, err := w.minionFilter(ctx)
	if err != nil {
		return current, err
	}
	all, err := states.Failures(ctx, w.Views)
	if err != nil {
		return current, err
	}
	var minions []string
	for _, f := range all {
		if !passes(f.Minion) {
			continue
		}
		add(&minions, f.Minion)
		current.byState[stateKey(f.Cause)] = append(current.byState[stateKey(f.Cause)], f)
		for _, spelling := range slices.Compact([]result.Cause{f.Cause, f.Naming(f.Minion)}) {
			if key := causeKey(spelling); !f.Blocked {
				current.byCause[key] = append(current.byCause[key], f)
			}
		}
	}
	standings := fleet.Standings{Store: w.Views, Now: now, SilentAfter: w.SilentAfter}
	quiet, _, err := standings.List(ctx, job.MinionQuery{Only: func(id string) bool { return has(minions, id) }}, []job.Verdict{job.Missing, result.Silent})
	current.unanswering = api.List(quiet, func(m api.Standing) string { return m.ID })
	return current, err
}

// of returns the failures that hold a cause, with its own first. A state that a requisite
// keeps from running is not fixed. If only some jobs count, only the minions that those failed on do.
func (f failures) of(key string, c *cause, ownMinions bool) []states.Failure {
	all := slices.Concat(f.byCause[key], f.byCause[c.Named])
	if ownMinions {
		all = slices.DeleteFunc(all, func(f states.Failure) bool { return !has(c.Data.Minions, f.Minion) })
	}
	for _, other := range f.byState[c.State] {
		if other.Blocked && has(c.Holders, other.Minion) || c.AnyError && has(c.Data.Minions, other.Minion) {
			all = append(all, other)
		}
	}
	return all
}

// followCauses brings all causes up to date, and returns an example of each that any minion has.
func (w *watcher) followCauses(ctx context.Context, now time.Time) (map[*cause]states.Failure, error) {
	current, err := w.readFailures(ctx, now)
	if err != nil {
		return nil, err
	}
	w.changed = true
	examples := map[*cause]states.Failure{}
	for _, key := range w.memory.causesInOrder() {
		c := w.memory.Causes[key]
		holding, err := w.holding(ctx, key, current)
		if err == nil {
			err = w.follow(ctx, c, holding, current.unanswering, now)
		}
		if err != nil {
			return nil, err
		} else if len(holding) > 0 {
			examples[c] = holding[0]
		}
	}
	return examples, nil
}

// holding returns the failures that hold a cause. A redaction changes its words and so its key, and does not end it.
func (w *watcher) holding(ctx context.Context, key string, current failures) ([]states.Failure, error) {
	all, ownMinions := w.memory.Causes, w.Functions != nil || w.Users != nil
	c := all[key]
	if found := current.of(key, c, ownMinions); len(found) > 0 || !c.Gone.IsZero() {
		return found, nil
	}
	sequel, err := states.SequelOf(ctx, w.Views, c.Example)
	if err != nil || len(sequel.Causes) != 1 || all[causeKey(sequel.Causes[0])] != nil {
		return nil, err
	}
	words := sequel.Causes[0]
	if len(current.byCause[causeKey(words)]) == 0 {
		return nil, nil
	}
	delete(all, key)
	all[causeKey(words)], c.State, c.Named = c, stateKey(words), causeKey(words.Naming(c.Example.Minion))
	return current.of(causeKey(words), c, ownMinions), nil
}

// follow notes who has a cause now. It is fixed when nobody does, or when it has gone from some minions and the others
// do not answer: in a large fleet, one is always switched off.
func (w *watcher) follow(ctx context.Context, c *cause, holding []states.Failure, unanswering []string, now time.Time) error {
	c.Holders = nil
	for _, f := range holding {
		add(&c.Holders, f.Minion)
	}
	add(&c.Data.Minions, c.Holders...)
	answering := slices.IndexFunc(holding, func(f states.Failure) bool { return !has(unanswering, f.Minion) })
	if answering >= 0 || len(c.Holders) == len(c.Data.Minions) {
		c.Gone, c.Data.FixedRevision = time.Time{}, nil
		if example := holding[max(answering, 0)]; !example.Blocked {
			c.Example = example.FailureRef
		}
		w.watchSpread(c, now)
		return nil
	} else if !c.Gone.IsZero() {
		return nil
	}
	ref := c.Example
	if has(c.Holders, ref.Minion) { // then another has seen the fix
		ref.Minion = c.Data.Minions[slices.IndexFunc(c.Data.Minions, func(id string) bool { return !has(c.Holders, id) })]
	}
	sequel, err := states.SequelOf(ctx, w.Views, ref)
	if err != nil {
		return err
	}
	c.Gone = now
	if sequel.Latest.JID != ref.JID && sequel.Latest.Time.After(c.Data.Since.Parse()) {
		c.Data.FixedRevision = api.RevisionOf(sequel.Latest.Revision)
	}
	return nil
}

// watchSpread has an open cause told again if it spreads after it had receded, or a flapping one if it breaks out.
// Otherwise a few minions that keep it open would hide the next outage.
func (w *watcher) watchSpread(c *cause, now time.Time) {
	if !c.open() {
		return
	}
	n := len(c.Holders)
	back := slices.DeleteFunc(slices.Clone(c.Again), func(id string) bool { return !has(c.Holders, id) })
	c.Peak = max(c.Peak, n)
	if low := max(n-len(back), 1); 2*low <= c.Peak && (c.Low == 0 || low < c.Low) {
		c.Low, c.Fresh = low, back
	}
	switch {
	case len(c.Fresh) == 0:
		return
	case c.Data.Flapping && n >= outbreak*max(c.Told, 1):
		c.Relapses, c.Data.Flapping = 0, false
	case !c.Data.Flapping && c.Low > 0 && n >= max(2*c.Low, c.Low+2):
		if now.Sub(c.Began) >= w.FlapWait {
			c.Relapses = 0
		}
		c.relapse(c.Relapses)
	default:
		return
	}
	c.Began, c.Due, c.Data.Minions = now, now.Add(w.GroupWait), slices.Clone(c.Holders)
}
