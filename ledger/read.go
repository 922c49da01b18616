package ledger

import (
	"context"
	"fmt"
	"iter"
	"math"

	"jobledger/subjects"
)

// A Filter selects events. The zero value selects all.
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

// Read yields the selected events in order, including all that were
// acknowledged before the iteration began, and then ends. It yields an error
// at most once, as its last step.
func (l *Log) Read(ctx context.Context, f Filter) iter.Seq2[Event, error] {
	return l.sequence(f, func(c *cursor) error {
		end, err := l.end(ctx, f)
		if err != nil || end <= f.After {
			return err
		}
		c.end = end
		return c.run(ctx)
	})
}

// Follow is like [Log.Read], but goes on to yield events as they are appended,
// and outlasts outages of JetStream. It ends with an error: the context's,
// [ErrNewerFormat], or [ErrUnavailable] if the connection was closed or the log
// no longer holds the event that was yielded last.
func (l *Log) Follow(ctx context.Context, f Filter) iter.Seq2[Event, error] {
	return l.sequence(f, func(c *cursor) error { return c.run(ctx) })
}

func (l *Log) sequence(f Filter, run func(*cursor) error) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		err := f.check()
		if err == nil {
			err = run(&cursor{log: l, filter: f, yield: yield, seq: f.After, end: math.MaxUint64})
		}
		if err != nil {
			yield(Event{}, err)
		}
	}
}

// end returns the sequence at which a read is complete. It comes from the
// leader: a consumer may live on a replica that has not caught up.
func (l *Log) end(ctx context.Context, f Filter) (uint64, error) {
	head, err := l.Head(ctx)
	if err != nil || f.JID == "" {
		return head, err
	}
	last, err := l.last(ctx, subjects.Job(f.JID))
	if last == nil {
		return 0, err
	}
	return last.Sequence, nil
}

// Event returns the event with the given sequence.
func (l *Log) Event(ctx context.Context, seq uint64) (Event, error) {
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	m, err := l.stream.GetMsg(limited, seq)
	if err != nil {
		return Event{}, unavailable(ctx, fmt.Sprintf("read event %d", seq), err)
	}
	return l.decode(ctx, m)
}
