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
// It has a JetStream consumer on one replica, and while it has none asks the leader for one message after
// another. A cluster makes no consumer while it elects its own leader, or on a server
// that has just died, though the stream is well.
type Consumer struct {
	stream *Stream
	// rest is what is still to come.
	rest    Selection
	replica *replicaConsumer
	made    chan *replicaConsumer // while one is being made
	// fromLeader is how many more messages it gets before it asks for a consumer.
	fromLeader int
	// missed counts the messages in a row for which its consumer was too slow.
	missed  int
	refused time.Time // when a consumer could last not be made
	server  string
}

// few is how many messages cost less one by one than a consumer does.
const few = 8

// Consume returns a consumer for a reader that expects about so many messages. It must be closed.
func (s *Stream) Consume(sel Selection, expected uint64) *Consumer {
	c := &Consumer{stream: s, rest: sel}
	c.rest.Start = max(sel.Start, 1)
	if expected <= few {
		c.fromLeader = int(expected)
	}
	return c
}

// Server names the replica that the last messages came from. It is empty for the leader's answers.
func (c *Consumer) Server() string { return c.server }

// Pending reports whether its replica has said that it has more.
func (c *Consumer) Pending() bool { return c.replica != nil && c.replica.pending > 0 }

// Next is for a reader who knows that there is more. It returns the next few messages,
// or none if neither its replica nor the leader has any.
func (c *Consumer) Next(ctx context.Context) ([]*Msg, error) {
	if c.fromLeader > 0 {
		c.fromLeader--
		return c.askLeader(ctx)
	}
	if !c.connect(ctx) {
		return c.askLeader(ctx)
	}
	wait := lag
	if c.Pending() {
		wait = min(idle, 5*lag<<c.missed) // one that counts a message which it cannot read falls silent
	}
	if batch, _ := c.consume(ctx, wait); len(batch) > 0 { // the leader makes up for a failure
		return batch, nil
	}
	c.missed++
	if wait == idle || c.missed > few {
		c.Close()
	}
	return c.askLeader(ctx)
}

// Await is for a follower. It returns none after a second, and fails if its consumer does.
func (c *Consumer) Await(ctx context.Context) ([]*Msg, error) {
	if c.connect(ctx) || c.await(ctx, consumerDelay) {
		return c.consume(ctx, idle)
	}
	return nil, ctx.Err()
}

// connect reports whether a replica is being read, and has a consumer made on one if need be.
func (c *Consumer) connect(ctx context.Context) bool {
	if c.replica == nil && c.made == nil && time.Since(c.refused) > consumerDelay {
		c.create()
		return c.await(ctx, consumerDelay)
	}
	return c.await(ctx, 0)
}

// consume drops what the leader has given meanwhile.
func (c *Consumer) consume(ctx context.Context, wait time.Duration) ([]*Msg, error) {
	for {
		batch, err := c.replica.next(ctx, wait)
		if len(batch) == 0 {
			if err != nil {
				c.Close()
			}
			return nil, err
		}
		batch = slices.DeleteFunc(batch, func(m *Msg) bool { return m.Sequence < c.rest.Start })
		if len(batch) > 0 {
			c.rest.Start, c.server, c.missed = batch[len(batch)-1].Sequence+1, c.replica.server, 0
			return batch, nil
		}
	}
}

func (c *Consumer) askLeader(ctx context.Context) ([]*Msg, error) {
	m, err := c.stream.Next(ctx, c.rest.Filter, c.rest.Start)
	if m == nil {
		return nil, err
	}
	c.rest.Start, c.server = m.Sequence+1, ""
	return []*Msg{m}, nil
}

// create has a consumer made, if it can on a replica that is not suspected.
func (c *Consumer) create() {
	made, sel := make(chan *replicaConsumer, 1), c.rest
	c.made = made
	go func() {
		replica, _ := c.stream.newConsumer(sel) // the leader's answers tell of a failure that lasts
		for tries := 0; replica != nil && tries < 8 && c.stream.suspects.has(replica.server); tries++ {
			replica.close()
			replica, _ = c.stream.newConsumer(sel)
		}
		made <- replica
	}()
}

// await reports whether a replica is being read.
func (c *Consumer) await(ctx context.Context, wait time.Duration) bool {
	if c.replica != nil {
		return true
	}
	select {
	case c.replica = <-c.made:
		c.made, c.missed = nil, 0
		if c.replica == nil {
			c.refused = time.Now()
		}
	case <-time.After(wait):
	case <-ctx.Done():
	}
	return c.replica != nil
}

// Close gives up its consumer. It takes another if it is read again.
func (c *Consumer) Close() {
	if made := c.made; made != nil {
		go func() {
			if replica := <-made; replica != nil {
				replica.close()
			}
		}()
	} else if c.replica != nil {
		c.replica.close()
	}
	c.replica, c.made = nil, nil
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
