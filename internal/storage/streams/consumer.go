package streams

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// consumerDelay is how long a consumer that is not there yet is waited for.
	consumerDelay = 100 * time.Millisecond
	// lag is how long a replica that has no more is waited for.
	lag = 10 * time.Millisecond
)

// A Consumer delivers a selection in order, and may leave any message out.
//
// It has a consumer, and while it has none asks the leader for one message after
// another. A cluster makes no consumer while it elects its own leader, or on a server
// that has just died, though the stream is well.
type Consumer struct {
	stream *Stream
	// rest is what is still to come.
	rest    Selection
	replica *replicaConsumer
	made    chan *replicaConsumer // while one is being made
	// unaided is how many more messages it gets before it asks for a consumer.
	unaided int
	// missed counts the messages in a row for which its consumer was too slow.
	missed  int
	refused time.Time // when a consumer could last not be made
	server  string
}

// few is how many messages cost less one by one than a consumer does.
const few = 8

// Consume returns a feed for a reader that expects about so many messages. It must be closed.
func (s *Stream) Consume(sel Selection, expected uint64) *Consumer {
	f := &Consumer{stream: s, rest: sel}
	f.rest.Start = max(sel.Start, 1)
	if expected <= few {
		f.unaided = int(expected)
	}
	return f
}

// Server names the replica that the last messages came from. It is empty for the leader's answers.
func (f *Consumer) Server() string { return f.server }

// Pending reports whether its replica has said that it has more.
func (f *Consumer) Pending() bool { return f.replica != nil && f.replica.pending > 0 }

// Next is for a reader who knows that there is more. It returns the next few messages,
// or none if neither its replica nor the leader has any.
func (f *Consumer) Next(ctx context.Context) ([]*Msg, error) {
	if f.unaided > 0 {
		f.unaided--
		return f.askLeader(ctx)
	}
	if !f.connect(ctx) {
		return f.askLeader(ctx)
	}
	wait := lag
	if f.Pending() {
		wait = min(idle, 5*lag<<f.missed) // one that counts a message which it cannot read falls silent
	}
	if batch, _ := f.consume(ctx, wait); len(batch) > 0 { // the leader makes up for a failure
		return batch, nil
	}
	f.missed++
	if wait == idle || f.missed > few {
		f.Close()
	}
	return f.askLeader(ctx)
}

// Await is for a follower. It returns none after a second, and fails if its consumer does.
func (f *Consumer) Await(ctx context.Context) ([]*Msg, error) {
	if f.connect(ctx) || f.await(ctx, consumerDelay) {
		return f.consume(ctx, idle)
	}
	return nil, ctx.Err()
}

// connect reports whether the feed has a consumer, and orders one if need be.
func (f *Consumer) connect(ctx context.Context) bool {
	if f.replica == nil && f.made == nil && time.Since(f.refused) > consumerDelay {
		f.order()
		return f.await(ctx, consumerDelay)
	}
	return f.await(ctx, 0)
}

// consume drops what the leader has given meanwhile.
func (f *Consumer) consume(ctx context.Context, wait time.Duration) ([]*Msg, error) {
	for {
		batch, err := f.replica.next(ctx, wait)
		if len(batch) == 0 {
			if err != nil {
				f.Close()
			}
			return nil, err
		}
		batch = slices.DeleteFunc(batch, func(m *Msg) bool { return m.Sequence < f.rest.Start })
		if len(batch) > 0 {
			f.rest.Start, f.server, f.missed = batch[len(batch)-1].Sequence+1, f.replica.server, 0
			return batch, nil
		}
	}
}

func (f *Consumer) askLeader(ctx context.Context) ([]*Msg, error) {
	m, err := f.stream.Next(ctx, f.rest.Filter, f.rest.Start)
	if m == nil {
		return nil, err
	}
	f.rest.Start, f.server = m.Sequence+1, ""
	return []*Msg{m}, nil
}

// order has a consumer made, if it can on a replica that is not suspected.
func (f *Consumer) order() {
	made, sel := make(chan *replicaConsumer, 1), f.rest
	f.made = made
	go func() {
		c, _ := f.stream.newConsumer(sel) // the leader's answers tell of a failure that lasts
		for tries := 0; c != nil && tries < 8 && f.stream.suspects.has(c.server); tries++ {
			c.close()
			c, _ = f.stream.newConsumer(sel)
		}
		made <- c
	}()
}

// await reports whether the feed has a consumer.
func (f *Consumer) await(ctx context.Context, wait time.Duration) bool {
	if f.replica != nil {
		return true
	}
	select {
	case f.replica = <-f.made:
		f.made, f.missed = nil, 0
		if f.replica == nil {
			f.refused = time.Now()
		}
	case <-time.After(wait):
	case <-ctx.Done():
	}
	return f.replica != nil
}

// Close gives up its consumer. It takes another if it is read again.
func (f *Consumer) Close() {
	if made := f.made; made != nil {
		go func() {
			if c := <-made; c != nil {
				c.close()
			}
		}()
	} else if f.replica != nil {
		f.replica.close()
	}
	f.replica, f.made = nil, nil
}

// Next asks the leader for the first message that matches filter, at or after a
// sequence. It returns nil if that has none which it can read.
func (s *Stream) Next(ctx context.Context, filter string, seq uint64) (*Msg, error) {
	m, err := s.GetMsg(ctx, seq, jetstream.WithGetMsgSubject(filter))
	if Denied(err) {
		return nil, nil
	}
	return m, err
}

// Denied reports whether a leader has answered a get, and not with a message that can be read.
func Denied(err error) bool {
	return errors.Is(err, jetstream.ErrMsgNotFound) || errors.Is(err, nats.ErrBadHeaderMsg)
}
