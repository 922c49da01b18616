package ledger

import (
	"context"
	"errors"
	"fmt"
	"time"

	"jobledger/internal/archive"
	"jobledger/internal/objects"
	"jobledger/internal/pause"
	"jobledger/internal/streams"
	"jobledger/subjects"
)

var (
	errRewritten = fmt.Errorf("%w: the log no longer holds an event that was read from it", ErrUnavailable)
	errEnough    = errors.New("the caller has had enough")
)

// A cursor walks the archive and then the stream, and goes back to the archive
// whenever that overtakes it.
//
// A consumer skips purged and damaged messages in silence. So a cursor passes
// no gap before it has looked at the archive's boundary again, after the gap
// was seen; what is then in neither is lost.
type cursor struct {
	log       *Log
	filter    Filter
	yield     func(message, error) bool
	following bool
	// All through seq has been passed, and the walk is over at end.
	seq, end uint64
	// last is the last message passed that was not lost.
	last message
	// doubted is the sequence after a gap that a cluster has reported once.
	doubted uint64
	tally   tally
}

// run returns nil when the end is reached, and errEnough when the caller has had that.
func (c *cursor) run(ctx context.Context) error {
	var stuckSince time.Time
	for failed := false; c.seq < c.end; {
		before := c.seq
		err := c.advance(ctx, failed)
		switch failed = err != nil && !errors.Is(err, archive.ErrChanged); {
		case !failed:
			continue
		case errors.Is(err, errEnough), errors.Is(err, errRewritten), errors.Is(err, ErrNewerFormat):
			return err
		case c.seq > before || stuckSince.IsZero():
			stuckSince = time.Now()
		}
		if !c.following && time.Since(stuckSince) > patience || !c.log.mayRetry(ctx) {
			return classify(ctx, "read the log", err)
		}
	}
	return nil
}

// mayRetry pauses after a failure, and reports whether there is any hope.
func (l *Log) mayRetry(ctx context.Context) bool {
	return l.backup == nil && !l.js.Conn().IsClosed() && pause.For(ctx, 100*time.Millisecond)
}

func (c *cursor) advance(ctx context.Context, afterFailure bool) error {
	// JetStream reuses sequences after it has lost the end of a stream.
	if afterFailure && c.last.Seq != 0 {
		if m, err := c.log.messageAt(ctx, c.last.Seq); errors.Is(err, ErrNotFound) || err == nil && !m.Recorded.Equal(c.last.Recorded) {
			return errRewritten
		} else if err != nil {
			return err
		}
	}
	switch m, err := c.log.readable(ctx); {
	case err != nil:
		return err
	case c.seq < m.Through():
		return c.readSegment(ctx, m, m.From(c.seq + 1)[0])
	case c.log.backup != nil:
		<-ctx.Done() // a backup never grows
		return ctx.Err()
	}
	return c.readStream(ctx)
}

// pass yields a message, and before it the sequences that are lost.
func (c *cursor) pass(m message) error {
	if err := c.skip(m.Seq-1, "it is gone from the log"); err != nil || m.Seq > c.end || m.Seq <= c.seq {
		return err
	}
	c.seq, c.last = m.Seq, message{Seq: m.Seq, Recorded: m.Recorded}
	c.tally.meet(m)
	if c.filter.Minion != "" {
		if s, _ := subjects.Parse(m.Subject); s.Minion != c.filter.Minion {
			return nil
		}
	}
	return c.emit(m)
}

func (c *cursor) emit(m message) error {
	if !c.yield(m, nil) {
		return errEnough
	}
	return nil
}

// skip passes sequences that hold nothing selected. Without a JID, those are lost.
func (c *cursor) skip(through uint64, why string) error {
	if through = min(through, c.end); c.filter.JID != "" {
		c.seq = max(c.seq, through)
	}
	for c.seq < through {
		c.seq++
		if err := c.emit(message{Seq: c.seq, Lost: why}); err != nil {
			return err
		}
	}
	return nil
}

// readSegment passes the first segment that may hold anything selected.
func (c *cursor) readSegment(ctx context.Context, m *archive.Manifest, s archive.Segment) error {
	for job := archive.JobOf(c.filter.JID); c.filter.JID != "" && !c.log.archive.MayHold(ctx, s, job); s = m.From(c.seq + 1)[0] {
		if c.seq = min(s.Last, c.end); c.seq == m.Through() || c.seq == c.end {
			return nil
		}
	}
	decoded, err := c.log.archive.Load(ctx, m, s)
	if errors.Is(err, objects.ErrDamaged) {
		if c.log.met(err); c.filter.JID == "" {
			return c.skip(s.Last, err.Error())
		}
		c.seq = min(s.Last, c.end)
		return c.emit(message{Seq: c.seq, Lost: err.Error()})
	} else if err != nil {
		return classify(ctx, "read the archive", err)
	}
	for i := range archive.OfJob(decoded, c.filter.JID, decoded.Search(c.seq+1)) {
		if err := c.pass(decoded.At(i)); err != nil || c.seq == c.end {
			return err
		}
	}
	return c.skip(s.Last, "it was gone from the log when that was archived")
}

// readStream passes messages through one consumer. It returns nil when the
// cursor has to find its place anew.
func (c *cursor) readStream(ctx context.Context) error {
	feed, err := c.awaitFeed(ctx)
	if feed == nil {
		return err
	}
	defer feed.close(ctx)
	for c.seq < c.end {
		batch, err := feed.next(ctx)
		var moved bool
		switch {
		case err != nil:
		case len(batch) == 0:
			moved, err = c.askLeader(ctx)
		case c.filter.JID != "": // every step is then a gap, and one look at the boundary serves them all
			moved, err = c.overtaken(ctx)
		}
		if moved || err != nil {
			return err
		}
		for m := range inflating(batch) {
			if c.filter.JID == "" && m.Seq > c.seq+1 {
				_, err := c.askLeader(ctx)
				return err
			} else if err := c.pass(m); err != nil || c.seq == c.end {
				return err
			}
		}
	}
	return nil
}

// awaitFeed asks for a consumer, and until it has one passes messages one by one. A
// cluster makes none while it elects its own leader, or on a server that has just died,
// though the stream is well. It returns none if the cursor has no more use for it.
func (c *cursor) awaitFeed(ctx context.Context) (*feed, error) {
	type result struct {
		feed *feed
		err  error
	}
	made, left, start := make(chan result), make(chan struct{}), c.seq+1
	defer close(left)
	go func() {
		// A request that is abandoned would leave its consumer behind.
		f, err := c.log.subscribe(context.WithoutCancel(ctx), c.filter.subject(), start)
		select {
		case made <- result{f, err}:
		case <-left:
			if f != nil {
				f.close(ctx)
			}
		}
	}()
	for wait := feedDelay; c.seq < c.end; {
		select {
		case r := <-made:
			return r.feed, r.err
		case <-time.After(wait):
		}
		before := c.seq
		if moved, err := c.askLeader(ctx); err != nil || moved && c.seq == before {
			return nil, err
		}
		if wait = feedDelay; c.seq > before {
			wait = 0
		}
	}
	return nil, nil
}

func (c *cursor) overtaken(ctx context.Context) (bool, error) {
	m, err := c.log.readable(ctx)
	return err == nil && m.Through() > c.seq, err
}

// askLeader settles what follows when a consumer is silent or has left a gap.
// It reports whether that consumer is of no more use.
func (c *cursor) askLeader(ctx context.Context) (bool, error) {
	head, err := c.log.Head(ctx)
	if err != nil || head <= c.seq {
		return false, err
	}
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	next, err := streams.Next(limited, c.log.stream, c.filter.subject(), c.seq+1)
	if err != nil {
		return false, err
	}
	if overtaken, err := c.overtaken(ctx); overtaken || err != nil {
		return true, err
	}
	if next != nil {
		head = next.Sequence - 1
	} else if c.filter.JID != "" && head < c.end {
		return false, nil // it will ask again, and so need not believe this
	}
	lost := c.filter.JID == "" && head > c.seq
	// A leader that has been replaced answers for a moment more, and lacks the latest.
	if (lost || next == nil) && c.log.Replicas() > 1 && c.doubted != c.seq+1 {
		c.doubted = c.seq + 1
		return true, c.log.store.Confirm(ctx)
	}
	if lost {
		c.log.met(fmt.Errorf("%s gone from the stream", span(c.seq+1, head)))
	}
	if next != nil {
		return true, c.pass(messageOf(next))
	}
	return false, c.skip(head, "it is gone from the log")
}

// span returns "event 5 is" or "events 5 to 9 are".
func span(first, last uint64) string {
	if first == last {
		return fmt.Sprintf("event %d is", first)
	}
	return fmt.Sprintf("events %d to %d are", first, last)
}
