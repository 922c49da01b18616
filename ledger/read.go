package ledger

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"jobledger/internal/budget"
	"jobledger/internal/segment"
	"jobledger/subjects"
)

// A message is an event as it is stored, and a leaf of the log's Merkle tree.
type message = segment.Entry

// A Filter selects events. The zero value selects all.
//
// Without a JID, each sequence that the log has lost is yielded as a lost event.
// With one, a damaged segment that may hold the job is.
type Filter struct {
	// JID selects one job, through that job's subject filter: JetStream sends
	// nothing of any other, unless a replica is found wanting.
	JID string
	// Minion selects the returns of one minion.
	Minion string
	// After and Through, if not zero, select After < Seq <= Through.
	After, Through uint64
}

func (f Filter) check() error {
	if err := checkLength("JID", f.JID); err != nil {
		return err
	}
	return checkLength("minion id", f.Minion)
}

func (f Filter) subject() string {
	if f.JID == "" {
		return ">"
	}
	return subjects.Job(f.JID)
}

// Read yields the selected events in order, including all that were
// acknowledged before the iteration began, and then ends. It yields an error
// at most once, as its last step.
func (l *Log) Read(ctx context.Context, f Filter) iter.Seq2[Event, error] {
	return l.decoded(ctx, l.walk(ctx, f, false), false)
}

// Follow is like [Log.Read], but goes on to yield events as they are appended,
// and outlasts outages of JetStream. It ends with an error: the context's,
// [ErrNewerFormat], or [ErrUnavailable] if the connection was closed or the log
// no longer holds the event that was yielded last.
func (l *Log) Follow(ctx context.Context, f Filter) iter.Seq2[Event, error] {
	return l.decoded(ctx, l.walk(ctx, f, true), true)
}

// Messages is like [Log.Read], but decodes nothing and fetches no large body.
func (l insider) Messages(ctx context.Context, f Filter) iter.Seq2[message, error] {
	return l.walk(ctx, f, false)
}

func (l *Log) walk(ctx context.Context, f Filter, follow bool) iter.Seq2[message, error] {
	return func(yield func(message, error) bool) {
		c := &cursor{log: l, filter: f, yield: yield, following: follow, seq: f.After}
		err := f.check()
		if err == nil {
			err = c.begin(ctx)
		}
		if err == nil {
			err = c.run(ctx)
		}
		if err != nil && !errors.Is(err, errEnough) {
			yield(message{}, err)
		}
	}
}

func (l *Log) decoded(ctx context.Context, messages iter.Seq2[message, error], patient bool) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		for m, err := range messages {
			if err != nil {
				yield(Event{}, err)
				return
			} else if !l.yieldDecoded(ctx, m, patient, yield) {
				return
			}
		}
	}
}

// yieldDecoded holds the memory for an event until its reader has had it.
func (l *Log) yieldDecoded(ctx context.Context, m message, patient bool, yield func(Event, error) bool) bool {
	var e Event
	release, err := budget.Pass(ctx, weight(m))
	if err == nil {
		defer release()
		e, err = l.decode(ctx, m)
	}
	for patient && errors.Is(err, ErrUnavailable) && l.mayRetry(ctx) {
		e, err = l.decode(ctx, m)
	}
	return yield(e, err) && err == nil
}

// Event returns the event with the given sequence, which may be a lost one. It
// fails with [ErrNotFound] beyond the log's end.
func (l *Log) Event(ctx context.Context, seq uint64) (e Event, err error) {
	m, err := l.messageAt(ctx, seq)
	if err != nil {
		return Event{}, err
	}
	l.yieldDecoded(ctx, m, false, func(decoded Event, failed error) bool {
		e, err = decoded, failed
		return true
	})
	return e, err
}

func (l *Log) messageAt(ctx context.Context, seq uint64) (message, error) {
	if l.backup == nil && seq > 0 {
		limited, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		// The archive comes first where both have it: it knows of removals.
		if archived, err := l.store.Recent(limited); err == nil && archived.Through() < seq {
			if m, err := l.stream.GetMsg(limited, seq); err == nil && sound(m) {
				return inflated(stored(m)), nil
			}
		}
	}
	if seq > 0 {
		for m, err := range l.walk(ctx, Filter{After: seq - 1, Through: seq}, false) {
			return m, err
		}
	}
	return message{}, fmt.Errorf("event %d: %w", seq, ErrNotFound)
}

// SeqAt returns the sequence of the last event that was recorded by a time, or 0.
func (l *Log) SeqAt(ctx context.Context, at time.Time) (uint64, error) {
	low := uint64(0)
	high, err := l.Head(ctx)
	for err == nil && low < high {
		middle := low + (high-low+1)/2
		var m message
		// A lost event has no time, and counts as being as late as the next.
		if m, err = l.messageAt(ctx, middle); m.Lost != "" {
			for m, err = range l.walk(ctx, Filter{After: middle, Through: high}, false) {
				if m.Lost == "" {
					break
				}
			}
		}
		if m.Lost == "" && !m.Recorded.After(at) {
			low = m.Seq
		} else {
			high = middle - 1
		}
	}
	return low, err
}
