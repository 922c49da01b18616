package ledger

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"jobledger/internal/pause"
	"jobledger/subjects"
)

// readAhead bounds the bytes that JetStream sends ahead of a reader.
const readAhead = 8 << 20

var errRewritten = fmt.Errorf("%w: the log no longer holds an event that was read from it", ErrUnavailable)

// A cursor walks the stream through short-lived consumers, and replaces one
// that is lost. nats.go's ordered consumer does the like, but cannot be
// cancelled while it does, and does not notice a log that lost its tail.
type cursor struct {
	log    *Log
	filter Filter
	yield  func(Event, error) bool
	end    uint64 // MaxUint64 when following

	// The last message passed. recorded is zero until there is one.
	seq      uint64
	recorded time.Time
}

func (c *cursor) following() bool { return c.end == math.MaxUint64 }

// run returns nil when the end is reached or the caller has had enough.
func (c *cursor) run(ctx context.Context) error {
	var stuckSince time.Time
	for {
		before := c.seq
		err := c.consume(ctx)
		if err == nil || errors.Is(err, errRewritten) || errors.Is(err, ErrNewerFormat) {
			return err
		}
		if c.seq > before || stuckSince.IsZero() {
			stuckSince = time.Now()
		}
		hopeless := c.log.js.Conn().IsClosed() || !c.following() && time.Since(stuckSince) > patience
		if hopeless || !pause.For(ctx, 100*time.Millisecond) {
			if errors.Is(err, ErrUnavailable) && ctx.Err() == nil {
				return err
			}
			return unavailable(ctx, "read the log", err)
		}
	}
}

// consume reads through one consumer. A replacement starts one message early,
// because JetStream reuses sequences after it has lost the end of a stream.
func (c *cursor) consume(ctx context.Context) error {
	start := c.seq + 1
	if !c.recorded.IsZero() {
		start = c.seq
	}
	messages, stop, err := c.subscribe(ctx, start)
	if err != nil {
		return err
	}
	defer stop()

	for delivered := uint64(1); ; delivered++ {
		m, err := c.next(ctx, messages, delivered)
		switch {
		case err != nil:
			return err
		case delivered == 1 && !c.recorded.IsZero():
			if m.Sequence != c.seq || !m.Time.Equal(c.recorded) {
				return errRewritten
			}
			continue
		case c.filter.Through != 0 && m.Sequence > c.filter.Through:
			return nil
		case m.Sequence > c.seq && c.selects(m.Subject):
			e, err := c.log.decode(ctx, m)
			if err != nil || !c.yield(e, nil) {
				return err
			}
		}
		c.seq, c.recorded = m.Sequence, m.Time
		if c.seq >= c.end || c.seq == c.filter.Through {
			return nil
		}
	}
}

func (c *cursor) selects(subject string) bool {
	if c.filter.Minion == "" {
		return true
	}
	s, _ := subjects.Parse(subject)
	return s.Minion == c.filter.Minion
}

func (c *cursor) subscribe(ctx context.Context, start uint64) (_ jetstream.MessagesContext, stop func(), _ error) {
	cfg := jetstream.ConsumerConfig{
		DeliverPolicy:     jetstream.DeliverByStartSequencePolicy,
		OptStartSeq:       start,
		AckPolicy:         jetstream.AckNonePolicy,
		InactiveThreshold: time.Minute,
		MemoryStorage:     true,
		Replicas:          1,
	}
	if c.filter.JID != "" {
		cfg.FilterSubject = subjects.Job(c.filter.JID)
	}
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	consumer, err := c.log.stream.CreateConsumer(limited, cfg)
	if err != nil {
		return nil, nil, err
	}
	// A stream allows 1,000 consumers by default, so none is left to expire.
	remove := func() {
		limited, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = c.log.stream.DeleteConsumer(limited, consumer.CachedInfo().Name)
	}
	messages, err := consumer.Messages(
		jetstream.PullMaxBytes(max(readAhead, 2*c.log.js.Conn().MaxPayload())),
		jetstream.PullHeartbeat(time.Second),
		jetstream.WithMessagesErrOnMissingHeartbeat(true),
	)
	if err != nil {
		remove()
		return nil, nil, err
	}
	return messages, func() { messages.Stop(); remove() }, nil
}

// next returns the consumer's nth message, or fails if one went astray.
func (c *cursor) next(ctx context.Context, messages jetstream.MessagesContext, n uint64) (*jetstream.RawStreamMsg, error) {
	if !c.following() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, patience)
		defer cancel()
	}
	m, err := messages.Next(jetstream.NextContext(ctx))
	if err != nil {
		return nil, err
	}
	meta, err := m.Metadata()
	if err != nil {
		return nil, err
	}
	if meta.Sequence.Consumer != n {
		return nil, errors.New("a message was lost on the way")
	}
	return &jetstream.RawStreamMsg{
		Subject: m.Subject(), Sequence: meta.Sequence.Stream, Header: m.Headers(), Data: m.Data(), Time: meta.Timestamp,
	}, nil
}
