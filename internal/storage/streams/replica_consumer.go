package streams

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// These bound one pull, of which three can be under way. Without a bound on the
	// messages, nats.go would allocate room for a million, 8 MB for each consumer.
	readAhead, messagesAhead = 2 << 20, 4096
	// idle is how long a consumer is waited for.
	idle = time.Second
)

// A Msg is a stored message.
type Msg = jetstream.RawStreamMsg

// A Selection is the messages that match a filter, from a sequence on.
type Selection struct {
	Filter      string
	Start       uint64
	HeadersOnly bool
}

// A replicaConsumer reads one replica, and skips in silence what that has lost. nats.go's
// ordered consumer cannot be cancelled while it replaces itself, and may change replicas.
type replicaConsumer struct {
	stream *Stream
	name   string
	handle jetstream.Consumer
	// server holds the replica. NATS chooses it at random.
	server    string
	messages  jetstream.MessagesContext
	delivered uint64
	// pending is how many more messages the replica last said that it has.
	pending uint64
	// listed is how many it had at the start.
	listed uint64
	// broken ends it, once the messages before that have been had.
	broken error
}

// newConsumer makes one attempt, which its caller cannot cut short: that would leave the consumer behind.
func (s *Stream) newConsumer(sel Selection) (*replicaConsumer, error) {
	cfg := jetstream.ConsumerConfig{
		Name:          rand.Text(),
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: max(sel.Start, 1), HeadersOnly: sel.HeadersOnly,
		AckPolicy: jetstream.AckNonePolicy, InactiveThreshold: time.Minute, MemoryStorage: true, Replicas: 1,
	}
	if sel.Filter != ">" {
		cfg.FilterSubject = sel.Filter
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	handle, err := Once(ctx, s.js, func(ctx context.Context) (jetstream.Consumer, error) { return s.CreateConsumer(ctx, cfg) })
	if errors.Is(err, context.DeadlineExceeded) {
		s.deleteConsumer(cfg.Name) // NATS may have placed it on a server that cannot answer
	}
	if err != nil {
		return nil, err
	}
	c := &replicaConsumer{stream: s, name: cfg.Name, handle: handle, pending: handle.CachedInfo().NumPending, listed: handle.CachedInfo().NumPending}
	if cluster := handle.CachedInfo().Cluster; cluster != nil && s.Replicated() {
		c.server = cluster.Leader
	}
	return c, nil
}

// close leaves no consumer to expire: a stream allows 1,000 by default.
func (c *replicaConsumer) close() {
	if c.messages != nil {
		c.messages.Stop()
	}
	c.stream.deleteConsumer(c.name)
}

func (s *Stream) deleteConsumer(name string) {
	remove := func() {
		ctx, cancel := context.WithTimeout(context.Background(), Attempt)
		defer cancel()
		_ = s.DeleteConsumer(ctx, name)
	}
	// A cluster takes a round of its own for that, and never answers for a dead server.
	if s.Replicated() {
		go remove()
	} else {
		remove()
	}
}

// next returns the messages that are waiting, within reason, or none if it has waited
// in vain. It fails if one went astray.
func (c *replicaConsumer) next(ctx context.Context, wait time.Duration) (batch []*Msg, _ error) {
	if c.messages == nil && c.broken == nil {
		c.messages, c.broken = c.handle.Messages(
			jetstream.PullMaxMessagesWithBytesLimit(messagesAhead, int(max(readAhead, 2*c.stream.js.Conn().MaxPayload()))),
			jetstream.PullHeartbeat(time.Second),
			jetstream.WithMessagesErrOnMissingHeartbeat(true),
		)
	}
	limited, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	for size, until := 0, jetstream.NextContext(limited); c.broken == nil; {
		m, err := c.receive(until)
		if err != nil && limited.Err() != nil && !errors.Is(err, errAstray) {
			return batch, ctx.Err()
		} else if err != nil {
			c.broken = err
			break
		}
		batch, size = append(batch, m), size+len(m.Data)+512
		if c.pending == 0 || size > readAhead/8 {
			break
		}
	}
	if len(batch) > 0 {
		return batch, nil
	}
	return nil, c.broken
}

func (c *replicaConsumer) receive(until jetstream.NextOpt) (*Msg, error) {
	m, err := c.messages.Next(until)
	if err != nil {
		return nil, err
	}
	meta, err := m.Metadata()
	if err != nil {
		return nil, err
	} else if meta.Sequence.Consumer != c.delivered+1 {
		return nil, errAstray
	}
	c.delivered, c.pending = c.delivered+1, meta.NumPending
	return &Msg{Sequence: meta.Sequence.Stream, Time: meta.Timestamp, Subject: m.Subject(), Header: m.Headers(), Data: m.Data()}, nil
}

// short reports whether it has delivered less than its replica counted at the start.
func (c *replicaConsumer) short() bool { return c.delivered < c.listed }

// errAstray also follows a message whose headers make nats.go take it for a status.
var errAstray = errors.New("a message was lost on the way")

// more is like next, but returns none only if the replica has no more to give. One that
// counts a message which it cannot read falls silent, and so is asked whether it is only slow.
func (c *replicaConsumer) more(ctx context.Context) ([]*Msg, error) {
	for wait := 5 * lag; c.pending > 0; wait *= 2 {
		if batch, err := c.next(ctx, wait); len(batch) > 0 || err != nil {
			return batch, err
		}
		switch info, err := Once(ctx, c.stream.js, c.handle.Info); {
		case err != nil:
			return nil, err
		case info.Delivered.Consumer == c.delivered && (info.NumPending == 0 || wait > idle):
			c.pending = 0
		case wait > 2*idle:
			return nil, errAstray
		}
	}
	return nil, nil
}
