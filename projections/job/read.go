package job

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"reflect"
	"slices"
	"strings"
	"time"

	"jobledger/internal/budget"
	"jobledger/ledger"
	"jobledger/projections"
	"jobledger/subjects"
)

// A Filter says whose results a reader needs. The others are judged as ever, and
// then dropped from memory: their [Minion.Return] is absent.
type Filter func(minion string, v Verdict) bool

// Nobody is the filter of a reader who needs only verdicts.
func Nobody(string, Verdict) bool { return false }

// Read returns one job with every return acknowledged before the call. It
// fails with [ledger.ErrNotFound] if the log has no publish or return of it,
// or if the job was removed.
func Read(ctx context.Context, log *ledger.Log, jid string, only ...Filter) (Job, error) {
	r, err := readAll(ctx, log, jid, only)
	if err != nil {
		return Job{}, err
	}
	j, err := r.job()
	if err != nil {
		return Job{}, err
	}
	return j, nil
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
func Wait(ctx context.Context, log *ledger.Log, jid string, only ...Filter) (Job, error) {
	r, err := readAll(ctx, log, jid, only)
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
	jid  string
	only []Filter
	rows memory
	// sees is that of [projections.Only], and seen counts the minions that pass it.
	sees   func(string) bool
	seen   counts
	events map[uint64]*ledger.Event
	// last is the sequence through which the log has been read.
	last uint64
	absences
}

// readAll reads a job as it is now, and fails if it was removed.
func readAll(ctx context.Context, log *ledger.Log, jid string, only []Filter) (*reader, error) {
	head, err := log.Head(ctx)
	if err != nil {
		return nil, err
	}
	r, err := read(ctx, log, jid, head, only...)
	if err == nil && r.removedBy != 0 {
		err = removed(ctx, log, jid, r.removedBy)
	}
	return r, err
}

func read(ctx context.Context, log *ledger.Log, jid string, through uint64, only ...Filter) (*reader, error) {
	r := &reader{jid: jid, only: only, sees: projections.Only(ctx), rows: memory{}, events: map[uint64]*ledger.Event{}}
	for e, err := range eventsOf(ctx, log, jid, max(through, 1)) { // 0 would be no bound
		if err == nil && e.Seq <= through {
			err = r.add(ctx, e)
		}
		if err != nil {
			return nil, err
		}
	}
	r.last = through
	return r, nil
}

// eventsOf refuses the empty JID, which a filter takes for all jobs.
func eventsOf(ctx context.Context, log *ledger.Log, jid string, through uint64) iter.Seq2[ledger.Event, error] {
	if jid == "" {
		return func(yield func(ledger.Event, error) bool) {
			yield(ledger.Event{}, fmt.Errorf("%w: the JID is empty", ledger.ErrInvalid))
		}
	}
	return log.Read(ctx, ledger.Filter{JID: jid, Through: through})
}

// eventSize is about what an event costs a reader, beside its data.
const eventSize = 512

func (r *reader) add(ctx context.Context, e ledger.Event) error {
	r.note(e)
	r.last = e.Seq
	if e.Kind != "" {
		s := fold(r.rows, e)
		r.count(s)
		// A runner's result is always kept: it holds the job's arguments too.
		if e.Kind == subjects.Return && !r.needs(e.Minion) && !s.Payload().Wrapped() {
			e.Data = s.Payload().WithoutValue()
		}
		r.events[e.Seq] = &e
	}
	return budget.Keep(ctx, eventSize+len(e.Data))
}

func (r *reader) count(s *step) {
	for i := 0; s != nil && r.sees != nil && i < len(s.moves); i++ {
		if m := s.moves[i]; m.to.seenBy(r.sees, m.minion) || m.from.seenBy(r.sees, m.minion) {
			r.seen.add(m.from.Verdict, -1)
			r.seen.add(m.to.Verdict, 1)
		}
	}
}

func (r *reader) summary() (Summary, head, bool) {
	s, h, found := summaryOf(r.rows, r.jid)
	if found && r.sees != nil {
		s, found = s.within(r.seen)
	}
	return s, h, found
}

func (r *reader) needs(minion string) bool {
	s := partOf(r.rows, r.jid, minion)
	return s.seenBy(r.sees, minion) && !slices.ContainsFunc(r.only, func(f Filter) bool { return !f(minion, s.Verdict) })
}

// completeAt returns the time from which the job counts as complete, unless
// more happens. It reports false while a minion is pending.
func (r *reader) completeAt() (time.Time, bool) {
	s, h, found := r.summary()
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
		if err == nil {
			err = r.add(ctx, e)
		}
		if err != nil {
			return err
		}
		if _, ok := r.completeAt(); ok || !until.IsZero() {
			break
		}
	}
	return nil
}

// job returns the job. With an error, that has only its JID, its Seq and its Damage.
func (r *reader) job() (Job, error) {
	summary, h, found := r.summary()
	j := Job{Summary: summary, Seq: r.last, Minions: map[string]Minion{}, Damage: slices.Clone(r.lost)}
	if !found {
		return j, r.absence(r.jid)
	}
	j.Args = r.events[h.Seq].Payload().Args
	prefix := pairKey(parts, r.jid, "")
	for key, row := range r.rows {
		id, ok := strings.CutPrefix(key, prefix)
		s, _ := row.(*partRow)
		if !ok || s.Verdict == "" || !s.seenBy(r.sees, id) {
			continue
		}
		m := j.minionOf(id, *s)
		for _, a := range s.Returns {
			m.add(r.events[a.Seq])
		}
		j.Minions[id] = m
	}
	slices.Sort(j.Unknown)
	return j, nil
}

// minionOf returns a minion without its returns, and lists it if it is unknown.
func (j *Job) minionOf(id string, s partRow) Minion {
	if s.unknown() {
		j.Unknown = append(j.Unknown, id)
	}
	return Minion{
		Outcome: s.outcome(), Unexpected: j.Published && !s.Expected, Late: s.Late, Syndic: s.Syndic,
		Trimmed: s.Returns != nil && s.Returns[0].Trimmed > 0, part: s,
	}
}

// add takes the return that stands, and then those that conflict with it.
func (m *Minion) add(e *ledger.Event) {
	if m.Event == nil {
		m.Event, m.Return = e, e.Payload().Value
	} else {
		m.Conflicts = append(m.Conflicts, e)
	}
}

// memory is a table that keeps the pointers which it is given.
type memory map[string]any

func (m memory) Put(key string, value any) { m[key] = value }

func (m memory) Get(key string, into any) bool {
	value, ok := m[key]
	if ok && into != nil {
		reflect.ValueOf(into).Elem().Set(reflect.ValueOf(value).Elem())
	}
	return ok
}
