package notify

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"time"

	"jobledger/internal/api"
	"jobledger/internal/result"
	"jobledger/projections/states"
)

// A cause opens when a return brings a failure that is new on its minion. So what was failing before
// a receiver came, or is only imported, opens none. From then on it follows the views (causes_check.go).
type cause struct {
	// The wave's Minions are all that have had it. It is due to open, and has no Due while it is open.
	wave
	// State is the key of its state.
	State string `json:"state"`
	// Named is the key that it has on other minions if their errors name its first, as with "cannot reach db01".
	Named string `json:"named"`
	// AnyError is true if it holds for as long as its state fails on its minions, with whatever error.
	AnyError bool      `json:"any_error,omitempty"`
	Began    time.Time `json:"began"`
	// Holders have it now, and Example is the failure of one. It is dated by those that are Fresh since it began or receded.
	Holders []string          `json:"holders,omitempty"`
	Fresh   []string          `json:"fresh,omitempty"`
	Example states.FailureRef `json:"example"`
	// Struck have brought it with a return, the last with the event Seq. Those that did so Again since it was told
	// were fixed in between, even if no look at the views has seen that.
	Struck []string `json:"struck,omitempty"`
	Again  []string `json:"again,omitempty"`
	Seq    uint64   `json:"seq"`
	// These count its holders: when it was last told, at most since then, and at least since it fell to half of that.
	Told int `json:"told,omitempty"`
	Peak int `json:"peak,omitempty"`
	Low  int `json:"low,omitempty"`
	// Gone is since when it has been fixed.
	Gone time.Time `json:"gone,omitzero"`
	// Relapses counts the times in a row that it came back, or changed its error by itself, within the flap wait.
	Relapses int `json:"relapses,omitempty"`
}

// resolved is what is left of a cause.
type resolved struct {
	At       time.Time `json:"at"`
	Relapses int       `json:"relapses,omitempty"`
	// Unanswered still had it. If one of them comes back and fails again, that is news.
	Unanswered []string `json:"unanswered,omitempty"`
}

const (
	// flapRelapses lets a fix fail once. A cause that comes back again is flapping.
	flapRelapses = 2
	// When a state has opened maxErrors causes within errorsTime, its further errors make one cause together.
	maxErrors, errorsTime = 5, 10 * time.Minute
)

func (c *cause) open() bool { return c.Due.IsZero() }

func (c *cause) relapse(before int) {
	c.Relapses = before + 1
	c.Data.Flapping = c.Relapses >= flapRelapses
}

func keyOf(texts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(texts, "\x00")))
	return hex.EncodeToString(sum[:8])
}

func causeKey(c result.Cause) string { return keyOf(c.State, c.Function, c.Message) }

func stateKey(c result.Cause) string { return keyOf(c.State, c.Function) }

// isNews reports whether a failure can open a cause.
func (m *memory) isNews(f states.Failure) bool {
	return f.New || has(m.Resolved[causeKey(f.Cause)].Unanswered, f.Minion)
}

func (w *watcher) noteFailures(ctx context.Context, from source, news states.News) error {
	if !w.wants(causeOpened, causeResolved) {
		return nil
	}
	for _, f := range news.Failures {
		c, err := w.causeOf(ctx, f, from, news.Run)
		if err != nil {
			return err
		}
		if has(c.Struck, f.Minion) && from.Seq > c.Seq {
			add(&c.Again, f.Minion)
		}
		c.Seq = max(c.Seq, from.Seq)
		for _, set := range []*[]string{&c.Data.Minions, &c.Holders, &c.Fresh, &c.Struck} {
			add(set, f.Minion)
		}
		c.Gone, c.Example = time.Time{}, f.FailureRef
	}
	return nil
}

// causeOf returns the cause that a new failure belongs to, which may be a new one.
func (w *watcher) causeOf(ctx context.Context, f states.Failure, from source, run states.RunRef) (*cause, error) {
	all, now := w.memory.Causes, time.Now()
	key, named, state := causeKey(f.Cause), causeKey(f.Naming(f.Minion)), stateKey(f.Cause)
	for _, known := range []string{key, named} {
		if all[known] != nil {
			return all[known], nil
		}
	}
	var recent int
	var replaced *cause
	for _, c := range all {
		if c.State != state {
			continue
		}
		age, hadIt := now.Sub(c.Began), has(c.Data.Minions, f.Minion)
		if c.Named == key || c.AnyError && hadIt {
			return c, nil
		}
		if hadIt && age < w.FlapWait && (replaced == nil || c.Began.After(replaced.Began)) {
			replaced = c
		}
		if age < max(errorsTime, w.GroupWait) {
			recent++
		}
	}
	various := recent >= maxErrors || all[state] != nil
	if various {
		key = state
	}
	if all[key] != nil {
		return all[key], nil
	}

	d := data{Cause: key, State: f.State, Function: f.Function, SLS: f.Source, Message: f.Message, Various: various, Since: api.TimeOf(run.Time), Revision: api.RevisionOf(run.Revision)}
	c := &cause{wave: w.newWave(message{Type: causeOpened, Data: d, Source: from}), State: state, Named: named, AnyError: various, Began: now}
	if before, ok := w.memory.Resolved[key]; ok && now.Sub(before.At) < w.FlapWait {
		c.relapse(before.Relapses)
	} else if replaced != nil && replaced.open() && *cmp.Or(replaced.Data.Revision, &result.Revision{}) == run.Revision { // else somebody is at work on it
		c.relapse(replaced.Relapses)
		c.AnyError = c.AnyError || c.Data.Flapping
	}
	if err := w.mask(ctx, &c.message); err != nil {
		return nil, err
	}
	all[key] = c
	delete(w.memory.Resolved, key)
	return c, nil
}
