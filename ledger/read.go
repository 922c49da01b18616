package ledger

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"jobledger/internal/budget"
	"jobledger/internal/segment"
	"jobledger/subjects"
)

// A Message is an event as it is stored: what [Decode] reads, and the leaves of
// the log's Merkle tree are made of.
type Message = segment.Entry

// A Stub is what is left of a [Message] whose job was removed.
type Stub = segment.Stub

func messageOf(m *jetstream.RawStreamMsg) Message {
	return inflated(Message{Seq: m.Sequence, Recorded: m.Time.UTC(), Subject: m.Subject, Header: m.Header, Data: m.Data})
}

// A Filter selects events. The zero value selects all.
//
// Without a JID, each sequence that the log has lost is yielded as a lost event.
// With one, a damaged segment that may hold the job is.
type Filter struct {
	// JID selects one job, through that job's subject filter: JetStream sends
	// nothing of any other.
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
	return l.decoded(ctx, l.Messages(ctx, f), false)
}

// Follow is like [Log.Read], but goes on to yield events as they are appended,
// and outlasts outages of JetStream. It ends with an error: the context's,
// [ErrNewerFormat], or [ErrUnavailable] if the connection was closed or the log
// no longer holds the event that was yielded last.
func (l *Log) Follow(ctx context.Context, f Filter) iter.Seq2[Event, error] {
	return l.decoded(ctx, l.walk(ctx, f, true), true)
}

// Messages is like [Log.Read], but decodes nothing and fetches no large body.
func (l *Log) Messages(ctx context.Context, f Filter) iter.Seq2[Message, error] {
	return l.walk(ctx, f, false)
}

func (l *Log) walk(ctx context.Context, f Filter, follow bool) iter.Seq2[Message, error] {
	return func(yield func(Message, error) bool) {
		c := &cursor{log: l, filter: f, yield: yield, following: follow, seq: f.After, end: math.MaxUint64}
		err := f.check()
		if err == nil && !follow {
			c.end, err = l.end(ctx, f)
		}
		if f.Through != 0 {
			c.end = min(c.end, f.Through)
		}
		if err == nil {
			err = c.run(ctx)
		}
		if err != nil {
			yield(Message{}, err)
		}
	}
}

func (l *Log) decoded(ctx context.Context, messages iter.Seq2[Message, error], patient bool) iter.Seq2[Event, error] {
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
func (l *Log) yieldDecoded(ctx context.Context, m Message, patient bool, yield func(Event, error) bool) bool {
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

// end returns the sequence at which a read is complete. It comes from the
// leader: a consumer may live on a replica that has not caught up.
func (l *Log) end(ctx context.Context, f Filter) (uint64, error) {
	head, err := l.Head(ctx)
	if err != nil || f.JID == "" || l.backup != nil {
		return head, err
	}
	if last, err := l.last(ctx, f.subject()); last != nil || err != nil {
		return last.seq(), err
	}
	m, err := l.readable(ctx)
	if err != nil {
		return 0, err
	}
	return m.Through(), nil
}

// Event returns the event with the given sequence, which may be a lost one. It
// fails with [ErrNotFound] beyond the log's end.
func (l *Log) Event(ctx context.Context, seq uint64) (e Event, err error) {
	m, err := l.message(ctx, seq)
	if err != nil {
		return Event{}, err
	}
	l.yieldDecoded(ctx, m, false, func(decoded Event, failed error) bool {
		e, err = decoded, failed
		return true
	})
	return e, err
}

func (l *Log) message(ctx context.Context, seq uint64) (Message, error) {
	if l.backup == nil && seq > 0 {
		limited, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		// The archive comes first where both have it: it knows of removals.
		if archived, err := l.store.Recent(limited); err == nil && archived.Through() < seq {
			if m, err := l.stream.GetMsg(limited, seq); err == nil {
				return messageOf(m), nil
			}
		}
	}
	if seq > 0 {
		for m, err := range l.Messages(ctx, Filter{After: seq - 1, Through: seq}) {
			return m, err
		}
	}
	return Message{}, fmt.Errorf("event %d: %w", seq, ErrNotFound)
}

// SeqAt returns the sequence of the last event that was recorded by a time, or 0.
func (l *Log) SeqAt(ctx context.Context, at time.Time) (uint64, error) {
	low := uint64(0)
	high, err := l.Head(ctx)
	for err == nil && low < high {
		middle := low + (high-low+1)/2
		var m Message
		// A lost event has no time, and counts as being as late as the next.
		if m, err = l.message(ctx, middle); m.Lost != "" {
			for m, err = range l.Messages(ctx, Filter{After: middle, Through: high}) {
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
