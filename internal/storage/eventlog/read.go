package eventlog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"jobledger/internal/errs"
	"jobledger/internal/event"
	"jobledger/internal/storage/format"
)

// A Filter selects events. The zero value selects all.
//
// Without a JID, each sequence that the log has lost is yielded as a lost event.
// With one, a damaged segment that may hold the job is.
type Filter struct {
	// JID selects one job, through that job's subject filter: JetStream sends
	// nothing of any other, unless a replica is found faulty.
	JID string
	// Minion selects the returns of one minion.
	Minion string
	// After and Through, if not zero, select After < Seq <= Through.
	After, Through uint64
}

// Read yields the selected events in order, including all that were
// acknowledged before the iteration began, and then ends. It yields an error
// at most once, as its last step.
func (l *Log) Read(ctx context.Context, f Filter) iter.Seq2[event.Event, error] {
	if f.JID != "" {
		return l.decodedAhead(ctx, l.walk(ctx, f, false))
	}
	return decoded(ctx, l.walk(ctx, f, false), l.Decode)
}

// Follow is like [Log.Read], but goes on to yield events as they are appended,
// and outlasts outages of JetStream. It ends with an error: the context's,
// [errs.ErrNewerFormat], or [errs.ErrUnavailable] if the connection was closed or the log
// no longer holds the event that was yielded last.
func (l *Log) Follow(ctx context.Context, f Filter) iter.Seq2[event.Event, error] {
	return decoded(ctx, l.walk(ctx, f, true), l.decodePatiently)
}

// Messages is like [Log.Read], but decodes nothing and fetches no large body.
func (l *Log) Messages(ctx context.Context, f Filter) iter.Seq2[format.Entry, error] {
	return l.walk(ctx, f, false)
}

func (l *Log) walk(ctx context.Context, f Filter, follow bool) iter.Seq2[format.Entry, error] {
	return func(yield func(format.Entry, error) bool) {
		c := &cursor{log: l, filter: f, yield: yield, following: follow, seq: f.After}
		err := cmp.Or(event.CheckLength("JID", f.JID), event.CheckLength("minion id", f.Minion))
		if err == nil {
			err = c.begin(ctx)
		}
		if err == nil {
			err = c.run(ctx)
		}
		if err != nil && !errors.Is(err, errEnough) {
			yield(format.Entry{}, err)
		}
	}
}

// Event returns the event with the given sequence, which may be a lost one. It
// fails with [errs.ErrNotFound] beyond the log's end.
func (l *Log) Event(ctx context.Context, seq uint64) (e event.Event, err error) {
	m, err := l.messageAt(ctx, seq)
	if err != nil {
		return event.Event{}, err
	}
	yieldDecoded(ctx, m, l.Decode, func(decoded event.Event, failed error) bool {
		e, err = decoded, failed
		return true
	})
	return e, err
}

func (l *Log) messageAt(ctx context.Context, seq uint64) (format.Entry, error) {
	if l.backup == nil && seq > 0 {
		limited, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		// The archive comes first where both have it: it knows of removals.
		if archived, err := l.store.Recent(limited); err == nil && archived.Through() < seq {
			if m, err := l.stream.GetMsg(limited, seq); err == nil && sound(m) {
				return format.Inflate(stored(m)), nil
			}
		}
	}
	if seq > 0 {
		for m, err := range l.walk(ctx, Filter{After: seq - 1, Through: seq}, false) {
			return m, err
		}
	}
	return format.Entry{}, fmt.Errorf("event %d: %w", seq, errs.ErrNotFound)
}

// SeqAt returns the sequence of the last event that was recorded by a time, or 0.
func (l *Log) SeqAt(ctx context.Context, at time.Time) (uint64, error) {
	low := uint64(0)
	high, err := l.Head(ctx)
	for err == nil && low < high {
		middle := low + (high-low+1)/2
		var m format.Entry
		// A lost event has no time, and counts as being as late as the next.
		m, err = l.messageAt(ctx, middle)
		if m.Lost != "" {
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
