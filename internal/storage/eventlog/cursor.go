package eventlog

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"jobledger/internal/errs"
	"jobledger/internal/pause"
	"jobledger/internal/storage/archive"
	"jobledger/internal/storage/format"
	"jobledger/subjects"
)

var (
	errRewritten = fmt.Errorf("%w: the log no longer holds an event that was read from it", errs.ErrUnavailable)
	errEnough    = errors.New("the caller has had enough")
)

// A cursor walks the archive and then the stream, and goes back to the archive
// whenever that overtakes it.
type cursor struct {
	log       *Log
	filter    Filter
	yield     func(format.Entry, error) bool
	following bool
	// All through seq has been passed, and the walk is over at end.
	seq, end uint64
	// first is where the stream started when the walk began.
	first uint64
	// last is the last message passed that was not lost.
	last format.Entry
}

// begin sets where the walk is complete.
func (c *cursor) begin(ctx context.Context) error {
	switch {
	case c.following:
		c.first, c.end = math.MaxUint64, math.MaxUint64
	case c.log.backup != nil:
		c.end, _ = c.log.Head(ctx) // in memory
	default:
		info, err := c.log.info(ctx)
		if err != nil {
			return err
		}
		c.first, c.end = info.State.FirstSeq, info.State.LastSeq
	}
	if c.filter.Through != 0 {
		c.end = min(c.end, c.filter.Through)
	}
	return nil
}

// run returns nil when the end is reached, and errEnough when the caller has had that.
func (c *cursor) run(ctx context.Context) error {
	var stuckSince time.Time
	for failed := false; c.seq < c.end; {
		before := c.seq
		err := c.advance(ctx, failed)
		failed = err != nil && !errors.Is(err, archive.ErrChanged)
		switch {
		case !failed:
			continue
		case errors.Is(err, errEnough), errors.Is(err, errRewritten), errors.Is(err, errs.ErrNewerFormat):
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
		if m, err := c.log.messageAt(ctx, c.last.Seq); errors.Is(err, errs.ErrNotFound) || err == nil && !m.Recorded.Equal(c.last.Recorded) {
			return errRewritten
		} else if err != nil {
			return err
		}
	}
	switch m, err := c.log.manifestCovering(ctx, c.first); {
	case err != nil:
		return err
	case c.seq < m.Through():
		return c.readSegment(ctx, m, m.From(c.seq + 1)[0])
	case c.log.backup != nil:
		<-ctx.Done() // a backup never grows
		return ctx.Err()
	case c.filter.JID != "":
		return c.readJob(ctx)
	}
	return c.readStream(ctx)
}

// pass yields a message, and before it the sequences that are lost.
func (c *cursor) pass(m format.Entry) error {
	if err := c.skip(m.Seq-1, gone); err != nil || m.Seq > c.end || m.Seq <= c.seq {
		return err
	}
	c.seq = m.Seq
	if m.Lost != "" {
		return c.emit(m)
	}
	c.last = format.Entry{Seq: m.Seq, Recorded: m.Recorded}
	if c.filter.Minion != "" {
		if s, _ := subjects.Parse(m.Subject); s.Minion != c.filter.Minion {
			return nil
		}
	}
	return c.emit(m)
}

func (c *cursor) emit(m format.Entry) error {
	if !c.yield(m, nil) {
		return errEnough
	}
	return nil
}

// skip passes sequences that hold nothing selected. Without a JID, those are lost.
func (c *cursor) skip(through uint64, why string) error {
	through = min(through, c.end)
	if c.filter.JID != "" {
		c.seq = max(c.seq, through)
	}
	for c.seq < through {
		c.seq++
		if err := c.emit(format.Entry{Seq: c.seq, Lost: why}); err != nil {
			return err
		}
	}
	return nil
}

// readSegment passes the first segment that may hold anything selected.
func (c *cursor) readSegment(ctx context.Context, m *archive.Manifest, s archive.Segment) error {
	for job := archive.JobOf(c.filter.JID); c.filter.JID != "" && !c.log.archive.MayHold(ctx, s, job); s = m.From(c.seq + 1)[0] {
		c.seq = min(s.Last, c.end)
		if c.seq == m.Through() || c.seq == c.end {
			return nil
		}
	}
	decoded, err := c.log.archive.Load(ctx, m, s)
	if errors.Is(err, errs.ErrMissingOrAltered) {
		c.log.noteDamage(err)
		if c.filter.JID == "" {
			return c.skip(s.Last, err.Error())
		}
		c.seq = min(s.Last, c.end)
		return c.emit(format.Entry{Seq: c.seq, Lost: err.Error()})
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

// readStream passes every sequence in turn, so that no gap goes unseen.
func (c *cursor) readStream(ctx context.Context) (err error) {
	s := c.log.scan(">", c.seq+1, c.end-c.seq, false)
	defer s.Close()
	for head := uint64(0); c.seq < c.end; {
		switch {
		case !c.following:
			head = c.end
		case head == 0: // the consumer is new, or was silent
			head, err = c.log.roughHead(ctx)
		}
		for err == nil && c.seq < min(head, c.end) {
			err = c.passAll(s.batch(ctx, func(i int) uint64 { return c.seq + 1 + uint64(i) }))
		}
		if err == nil && c.seq < c.end {
			head, err = s.Await(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// readJob passes a job's messages once it is sure which those are.
func (c *cursor) readJob(ctx context.Context) error {
	r := c.log.listJob(c.filter.JID, c.following)
	defer r.close()
	for reaching := c.end; ; {
		if c.following {
			reaching = max(r.last(), c.log.stream.Reached())
		}
		through, err := r.complete(ctx, c.seq, reaching)
		if err == nil {
			err = c.passListed(ctx, r.take(c.seq, min(through, c.end)))
		}
		if err != nil {
			return err
		}
		c.seq = max(c.seq, min(through, c.end))
		if c.seq == c.end {
			return nil
		} else if !c.following {
			return errRewritten
		} else if err := r.await(ctx); err != nil {
			return err
		}
	}
}

// passListed fetches the messages that the list does not hold.
func (c *cursor) passListed(ctx context.Context, listed []listing) error {
	var held []format.Entry
	for ; len(listed) > 0 && listed[0].held != nil; listed = listed[1:] {
		held = append(held, *listed[0].held)
	}
	if err := c.passAll(held, nil); err != nil || len(listed) == 0 {
		return err
	}
	s := c.log.scan(subjects.Job(c.filter.JID), listed[0].seq, uint64(len(listed)), false)
	defer s.Close()
	for len(listed) > 0 {
		batch, err := s.batch(ctx, func(i int) uint64 {
			if i == len(listed) {
				return 0
			}
			return listed[i].seq
		})
		listed = listed[len(batch):]
		if err := c.passAll(batch, err); err != nil {
			return err
		}
	}
	return nil
}

func (c *cursor) passAll(batch []format.Entry, err error) error {
	for m := range inflating(batch) {
		if err := c.pass(m); err != nil {
			return err
		}
	}
	return err
}
