package projections

import (
	"context"
	"errors"
	"slices"
	"time"

	"jobledger/ledger"
)

const (
	// minLeap is the longest step of JetStream's clock that is believed at once.
	minLeap = 24 * time.Hour
	// A clock that goes back by more than absurdStep, and not to before
	// firstBelievable, has been set right, whatever went before.
	absurdStep = 10 * 366 * 24 * time.Hour
)

var firstBelievable = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

// A calendar dates the arrival of events, from the log alone. Its dates do not go back,
// whatever JetStream's clock does. It is part of the checkpoint.
type calendar struct {
	// First and Last are the dates of the first and of the latest event.
	First, Last time.Time
	// Leaps are those that are still in doubt, the oldest first.
	Leaps []leap
	// Ahead are the stretches that have proved to be from the future, in that order.
	Ahead []stretch
}

// A leap is a long time between two events. The log cannot tell a pause from a clock
// that jumped, until the clock either goes back or has run for as long again.
type leap struct {
	Seq      uint64 // of the event that follows it
	From, To time.Time
	Held     time.Duration
}

func (l leap) length() time.Duration { return l.To.Sub(l.From) }

// A stretch is the events From <= Seq < Until. They are dated just before End.
type stretch struct {
	From, Until uint64
	End         time.Time
}

// A misdatedError ends a runner that has folded events under dates that were wrong.
// The next knows the stretches, and folds those tables anew.
type misdatedError struct{ ahead []stretch }

func (misdatedError) Error() string { return "the clock of NATS was ahead, and has been set back" }
func (misdatedError) Unwrap() error { return errStale }

func misdated(err error) ([]stretch, bool) {
	m, ok := errors.AsType[misdatedError](err)
	return m.ahead, ok
}

// date returns when an event counts as having arrived, and moves on to there.
func (c *calendar) date(e ledger.Event) (time.Time, error) {
	at := e.Recorded
	if at.IsZero() { // it is lost
		return at, nil
	}
	// Rows tell times apart by the microsecond, so that keeps the order of the log.
	for _, s := range c.Ahead {
		if s.From <= e.Seq && e.Seq < s.Until {
			at = s.End.Add(-time.Duration(s.Until-e.Seq) * time.Microsecond)
		}
	}
	if c.First.IsZero() {
		c.First, c.Last = at, at
	}
	if c.Last.Sub(at) > MaxSkew {
		if l, ok := c.undone(at); ok {
			// What follows has occurred a little before it was recorded.
			end := at.Add(-min(MaxSkew, at.Sub(l.From)/2))
			return at, misdatedError{append(slices.Clip(c.Ahead), stretch{l.Seq, e.Seq, end})}
		}
		at = c.Last.Add(time.Microsecond) // the clock is behind, so history stays as it is
	}
	if at.After(c.Last) {
		c.advance(e.Seq, at)
	}
	return at, nil
}

// undone returns the leap that the clock takes back by going back to at, if any.
// The start of the log counts as one.
func (c *calendar) undone(at time.Time) (leap, bool) {
	back := c.Last.Sub(at)
	if back <= minLeap || at.Before(firstBelievable) {
		return leap{}, false
	}
	for _, l := range c.Leaps {
		if !at.Before(l.From) && at.Before(l.To) && (back <= l.length() || back > absurdStep) {
			return l, true
		}
	}
	return leap{Seq: 1}, at.Before(c.First) && back > absurdStep
}

func (c *calendar) advance(seq uint64, to time.Time) {
	step := to.Sub(c.Last)
	for i, l := range c.Leaps {
		c.Leaps[i].Held += min(step, l.length()/2) // one more jump must not confirm it
	}
	c.Leaps = slices.DeleteFunc(c.Leaps, func(l leap) bool { return l.Held >= l.length() })
	if step > minLeap {
		c.Leaps = append(c.Leaps, leap{Seq: seq, From: c.Last, To: to})
	}
	c.Last = to
}

// Dated returns the event that is being folded as a view should date it. That is as it
// is, unless JetStream's clock was wrong. A view that orders by time calls it first.
func (r *Rows) Dated(e ledger.Event) ledger.Event {
	if r.redated.IsZero() {
		return e
	}
	// A writer that shares the clock was behind too. A stub has only microseconds.
	if r.redated.After(e.Recorded) && e.Occurred.Truncate(time.Microsecond).Sub(e.Recorded).Abs() <= MaxSkew {
		e.Occurred = r.redated
	}
	e.Recorded = r.redated
	return e
}

// Ago returns the time that lies a duration before now, where leaps that are in doubt
// take no time. The caller has seen no new event for quiet, by a clock that cannot jump.
func (s *Store) Ago(ctx context.Context, d time.Duration, now time.Time, quiet time.Duration) (time.Time, error) {
	var at checkpoint
	if err := s.read(ctx, scope{whole: true}, func(rows *Rows) { at = anyCheckpoint(rows) }); err != nil {
		return time.Time{}, err
	}
	// No event shows yet what lies between the last one and the caller's watch.
	c := at.Calendar
	if woke := now.Add(-quiet); !c.Last.IsZero() && woke.After(c.Last) {
		c.advance(0, woke)
	}
	then := now.Add(-d)
	for _, l := range slices.Backward(c.Leaps) {
		if l.Held+quiet < l.length() && then.Before(l.To) {
			then = l.From.Add(then.Sub(l.To))
		}
	}
	return then, nil
}
