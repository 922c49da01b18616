package job

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"jobledger/internal/pack"
	"jobledger/internal/payload"
	"jobledger/ledger"
)

// Read returns one job with every return acknowledged before the call. It
// fails with [ledger.ErrNotFound] if the log has no publish or return of it.
func Read(ctx context.Context, log *ledger.Log, jid string) (Job, error) {
	r, err := read(ctx, log, jid)
	if err != nil {
		return Job{}, err
	}
	return r.job()
}

func notFound(what, id string) error { return fmt.Errorf("%s %q: %w", what, id, ledger.ErrNotFound) }

// publishGrace is how long Wait allows a publish to trail its job's first
// return. Until it comes, nobody knows who else should answer.
const publishGrace = 5 * time.Second

// Wait follows a job until none of its minions is pending. It may be called at
// any time, even before the publish, and misses no return.
//
// If ctx ends first, Wait returns the job as it stands with ctx's error, which
// also matches [ledger.ErrNotFound] if the job had not appeared.
func Wait(ctx context.Context, log *ledger.Log, jid string) (Job, error) {
	r, err := read(ctx, log, jid)
	if err != nil {
		return Job{}, err
	}
	for err == nil {
		at, ok := r.completeAt()
		if ok && !time.Now().Before(at) {
			break
		}
		err = r.follow(ctx, log, at)
	}
	if err != nil && ctx.Err() == nil {
		return Job{}, err
	}
	j, unknown := r.job()
	return j, errors.Join(unknown, err)
}

// A reader folds the events of one job in memory.
type reader struct {
	jid    string
	rows   memory
	events map[uint64]*ledger.Event
	last   uint64
}

func read(ctx context.Context, log *ledger.Log, jid string) (*reader, error) {
	if jid == "" {
		return nil, fmt.Errorf("%w: the JID is empty", ledger.ErrInvalid)
	}
	r := &reader{jid: jid, rows: memory{}, events: map[uint64]*ledger.Event{}}
	for e, err := range log.Read(ctx, ledger.Filter{JID: jid}) {
		if err != nil {
			return nil, err
		}
		r.add(e)
	}
	return r, nil
}

func (r *reader) add(e ledger.Event) {
	if r.last = e.Seq; e.Unreadable == "" {
		r.events[e.Seq] = &e
		fold(r.rows, e)
	}
}

// completeAt returns the time from which the job counts as complete, unless
// more happens. It reports false while a minion is pending.
func (r *reader) completeAt() (time.Time, bool) {
	s, h, found := summaryOf(r.rows, r.jid)
	if !found || s.Status == StatusRunning {
		return time.Time{}, false
	}
	if h.Published || h.SelfStarted {
		return time.Time{}, true
	}
	return r.events[h.Seq].Recorded.Add(publishGrace), true
}

// follow adds events until nobody is pending, or until a time that is not zero.
func (r *reader) follow(ctx context.Context, log *ledger.Log, until time.Time) error {
	limited := ctx
	if !until.IsZero() {
		var cancel context.CancelFunc
		limited, cancel = context.WithDeadline(ctx, until)
		defer cancel()
	}
	for e, err := range log.Follow(limited, ledger.Filter{JID: r.jid, After: r.last}) {
		if limited.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			return err
		}
		r.add(e)
		if _, ok := r.completeAt(); ok || !until.IsZero() {
			break
		}
	}
	return nil
}

func (r *reader) job() (Job, error) {
	summary, h, found := summaryOf(r.rows, r.jid)
	if !found {
		return Job{}, notFound("job", r.jid)
	}
	j := Job{Summary: summary, Args: argsOf(*r.events[h.Seq]), Minions: map[string]Minion{}}
	prefix := pairKey(standings, r.jid, "")
	for key, row := range r.rows {
		id, ok := strings.CutPrefix(key, prefix)
		s, _ := row.(standing)
		if !ok || s.Verdict == "" {
			continue
		}
		m := Minion{Outcome: s.outcome(), Unexpected: h.Published && !s.Expected, Late: s.Late, Syndic: s.Syndic}
		for i, a := range s.Returns {
			if e := r.events[a.Seq]; i == 0 {
				m.Event, m.Return, m.Trimmed = e, e.Data.Get("return"), a.Trimmed > 0
			} else {
				m.Conflicts = append(m.Conflicts, e)
			}
		}
		j.Minions[id] = m
	}
	if h.TargetType == "list" && !payload.Unanswerable(r.jid, r.events[h.Seq].Data) {
		names := strings.Split(pack.Text(h.Target), ",")
		for name := range pack.Items(h.Target) {
			names = append(names, pack.Text(name))
		}
		j.Unknown = slices.DeleteFunc(names, func(name string) bool { return name == "" || j.Minions[name].Verdict != "" })
	}
	return j, nil
}

// memory is a table that keeps values as they are.
type memory map[string]any

func (m memory) Put(key string, value any) { m[key] = value }

func (m memory) Get(key string, into any) bool {
	value, ok := m[key]
	if ok && into != nil {
		reflect.ValueOf(into).Elem().Set(reflect.ValueOf(value))
	}
	return ok
}
