package streams

import (
	"context"
	"fmt"
)

// A Reader gets the messages at sequences that are known to have had one, in rising order.
// It believes no replica that lacks or garbles one, while another may have it.
type Reader struct {
	stream *Stream
	sel    Selection
	rules  Rules

	consumer *Consumer
	waiting  []*Msg
	// poll takes the consumer's place for a while after a message that is unsound on all replicas.
	poll *Poll
	calm int
	// A poll has found no message through gap, and the leader starts at first.
	gap, first uint64
}

// Rules tell a [Reader] what to make of a stream.
type Rules struct {
	// Sound tests a whole message. Only a poll can vouch for one that fails.
	Sound func(*Msg) bool
	// Removed fails if the message at a sequence has been removed on purpose.
	Removed func(context.Context, uint64) error
}

// Reader returns a reader for about so many messages. It must be closed.
func (s *Stream) Reader(sel Selection, expected uint64, rules Rules) *Reader {
	if sel.HeadersOnly || !s.Replicated() {
		rules.Sound = func(*Msg) bool { return true }
	}
	return &Reader{stream: s, sel: sel, rules: rules, consumer: s.Consume(sel, expected)}
}

// Close gives up its consumers.
func (r *Reader) Close() {
	r.consumer.Close()
	r.closePoll()
}

// Await waits a moment for new messages, and returns the sequence of the last, or 0.
func (r *Reader) Await(ctx context.Context) (last uint64, err error) {
	r.closePoll()
	if len(r.waiting) == 0 {
		r.waiting, err = r.consumer.Await(ctx)
	}
	if len(r.waiting) == 0 {
		return 0, err
	}
	return r.waiting[len(r.waiting)-1].Sequence, nil
}

// Ready reports whether [Reader.Get] has a sequence at hand.
func (r *Reader) Ready(seq uint64) bool {
	for len(r.waiting) > 0 && r.waiting[0].Sequence < seq {
		r.waiting = r.waiting[1:]
	}
	return len(r.waiting) > 0 && r.waiting[0].Sequence == seq && r.rules.Sound(r.waiting[0])
}

// Get returns the message at a sequence, or nil if every replica has lost it. While one
// of them cannot be asked, it fails with [ErrUnsure] instead.
func (r *Reader) Get(ctx context.Context, seq uint64) (*Msg, error) {
	if seq <= r.gap && seq < r.first {
		return nil, nil
	}
	if m := r.polled(ctx, seq); m != nil {
		return m, nil
	}
	for seq > r.gap && !r.Ready(seq) && len(r.waiting) == 0 {
		var err error
		if r.waiting, err = r.consumer.Next(ctx); err != nil {
			return nil, err
		} else if len(r.waiting) == 0 {
			break
		}
	}
	if r.Ready(seq) {
		m := r.waiting[0]
		r.waiting = r.waiting[1:]
		return m, nil
	}

	m, err := r.stream.GetMsg(ctx, seq)
	switch {
	case err == nil && r.rules.Sound(m):
		if len(r.waiting) > 0 {
			r.stream.Suspect(ctx, r.consumer.Server(), "")
		}
		r.restart(seq + 1)
		return m, nil
	case err != nil && !Denied(err):
		return nil, err
	case err != nil && seq <= r.gap:
		return nil, nil
	}
	return r.settle(ctx, seq)
}

func (r *Reader) restart(seq uint64) {
	r.consumer.Close()
	r.sel.Start, r.waiting = seq, nil
	r.consumer = r.stream.Consume(r.sel, 1)
}

// settle asks every replica.
func (r *Reader) settle(ctx context.Context, seq uint64) (*Msg, error) {
	if err := r.rules.Removed(ctx, seq); err != nil {
		return nil, err
	}
	r.restart(seq)
	p, err := r.stream.Poll(ctx, r.sel)
	if err != nil {
		return nil, err
	}
	r.poll = p
	row, err := p.Next(ctx)
	if err != nil {
		return nil, err
	}
	m := row.Best(r.rules.Sound)
	if m != nil && m.Sequence == seq {
		return r.accept(ctx, row, m), nil
	}
	r.closePoll()

	if err := r.rules.Removed(ctx, seq); err != nil {
		return nil, err
	} else if seq > p.Info.State.LastSeq {
		return nil, fmt.Errorf("stream %s ends before message %d", r.stream.Name(), seq)
	} else if err := p.checkAllPresent(); err != nil {
		return nil, fmt.Errorf("message %d of stream %s is not found, and %w", seq, r.stream.Name(), err)
	}
	r.first, r.gap = p.Info.State.FirstSeq, p.Info.State.LastSeq
	if m != nil {
		r.gap = m.Sequence - 1
	}
	return nil, nil
}

// accept keeps the poll only for as long as it may spare the next one: a publisher can send any amount of nonsense.
func (r *Reader) accept(ctx context.Context, row Row, m *Msg) *Msg {
	r.calm++
	if !r.rules.Sound(m) {
		r.calm = 0
	}
	if agreed := r.poll.Blame(ctx, row, m); !agreed || r.calm > 256 {
		r.closePoll()
	}
	r.restart(m.Sequence + 1)
	return m
}

func (r *Reader) polled(ctx context.Context, seq uint64) *Msg {
	for r.poll != nil {
		row, _ := r.poll.Next(ctx) // the consumer takes over after a failure
		switch m := row.Best(r.rules.Sound); {
		case m == nil || m.Sequence > seq:
			r.closePoll()
		case m.Sequence == seq:
			return r.accept(ctx, row, m)
		}
	}
	return nil
}

func (r *Reader) closePoll() {
	if r.poll != nil {
		r.poll.Close()
	}
	r.poll, r.calm = nil, 0
}
