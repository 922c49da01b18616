package ledger

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"jobledger/internal/streams"
)

const (
	// readAhead bounds the bytes that JetStream sends ahead of a reader.
	readAhead = 2 << 20
	// idle is how long a consumer may be silent before the leader is asked.
	idle = time.Second
	// feedDelay is the same for one that is not there yet.
	feedDelay = 100 * time.Millisecond
)

// A feed is a short-lived consumer. nats.go's ordered consumer would replace a
// lost one, but cannot be cancelled while it does, and does not notice a log
// that lost its tail.
type feed struct {
	stream    jetstream.Stream
	name      string
	messages  jetstream.MessagesContext
	delivered uint64
	batch     []message
	// empty is true until the first call, if there was nothing to deliver.
	empty bool
}

func (l *Log) subscribe(ctx context.Context, filter string, start uint64) (*feed, error) {
	cfg := jetstream.ConsumerConfig{
		DeliverPolicy:     jetstream.DeliverByStartSequencePolicy,
		OptStartSeq:       start,
		AckPolicy:         jetstream.AckNonePolicy,
		InactiveThreshold: time.Minute,
		MemoryStorage:     true,
		Replicas:          1,
	}
	if filter != ">" {
		cfg.FilterSubject = filter
	}
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	consumer, err := l.stream.CreateConsumer(limited, cfg)
	if err != nil {
		return nil, err
	}
	f := &feed{stream: l.stream, name: consumer.CachedInfo().Name, empty: consumer.CachedInfo().NumPending == 0}
	f.messages, err = consumer.Messages(
		jetstream.PullMaxBytes(max(readAhead, 2*l.js.Conn().MaxPayload())),
		jetstream.PullHeartbeat(time.Second),
		jetstream.WithMessagesErrOnMissingHeartbeat(true),
	)
	if err != nil {
		f.close(ctx)
		return nil, err
	}
	return f, nil
}

func (f *feed) close(ctx context.Context) {
	if f.messages != nil {
		f.messages.Stop()
	}
	streams.DeleteConsumer(ctx, f.stream, f.name)
}

// next returns the messages that are waiting, within reason, until it is called
// again. It returns none if the consumer is idle, and fails if one went astray.
func (f *feed) next(ctx context.Context) ([]message, error) {
	if f.empty {
		f.empty = false
		return nil, nil
	}
	limited, cancel := context.WithTimeout(ctx, idle)
	defer cancel()
	f.batch = f.batch[:0]
	for size, until := 0, jetstream.NextContext(limited); ; {
		m, err := f.messages.Next(until)
		if err != nil && limited.Err() != nil {
			return f.batch, ctx.Err()
		} else if err != nil {
			return nil, err
		}
		meta, err := m.Metadata()
		if err != nil {
			return nil, err
		}
		if f.delivered++; meta.Sequence.Consumer != f.delivered {
			return nil, errors.New("a message was lost on the way")
		}
		f.batch = append(f.batch, message{Seq: meta.Sequence.Stream, Recorded: meta.Timestamp.UTC(), Subject: m.Subject(), Header: m.Headers(), Data: m.Data()})
		if size += len(m.Data()) + 512; meta.NumPending == 0 || size > readAhead/8 {
			return f.batch, nil
		}
	}
}
