package streams

import (
	"context"
	"errors"
	"iter"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Corrupt reports whether a read failed on a message's checksum or framing.
func Corrupt(err error) bool {
	api, ok := errors.AsType[*jetstream.APIError](err)
	return ok && strings.Contains(api.Description, "malformed or corrupt")
}

// Next asks the leader for the first message that matches filter, at or after a
// sequence. It returns nil if there is none.
func Next(ctx context.Context, s jetstream.Stream, filter string, seq uint64) (*jetstream.RawStreamMsg, error) {
	m, err := s.GetMsg(ctx, seq, jetstream.WithGetMsgSubject(filter))
	if errors.Is(err, jetstream.ErrMsgNotFound) || Corrupt(err) {
		return nil, nil
	}
	return m, err
}

// Shred overwrites and removes the messages that match filter, through a
// sequence. A purge would leave their bytes in a file that others still use.
func Shred(ctx context.Context, s jetstream.Stream, filter string, through uint64) error {
	for seq, listed := uint64(1), false; ; {
		m, err := Next(ctx, s, filter, seq)
		if m == nil || m.Sequence > through {
			return err
		}
		if err := s.SecureDeleteMsg(ctx, m.Sequence); err != nil {
			// Another server may have been quicker.
			if again, unknown := Next(ctx, s, filter, seq); unknown != nil || again != nil && again.Sequence == m.Sequence {
				return err
			}
		}
		// A list saves fetching each message only to learn its sequence. It takes a
		// consumer, which costs a cluster more than small messages do.
		if seq = m.Sequence + 1; !listed && len(m.Data) > worthAList {
			listed = true
			shredListed(ctx, s, filter, through)
		}
	}
}

const worthAList = 64 << 10

// shredListed may leave any message out.
func shredListed(ctx context.Context, s jetstream.Stream, filter string, through uint64) {
	for m := range Skim(ctx, s, filter, true) {
		if meta, err := m.Metadata(); err == nil && meta.Sequence.Stream <= through {
			_ = s.SecureDeleteMsg(ctx, meta.Sequence.Stream)
		}
	}
}

// Skim yields the messages that match filter, much faster than [Next] does. It
// may leave any out, so the caller must have a way to tell.
func Skim(ctx context.Context, s jetstream.Stream, filter string, headersOnly bool) iter.Seq[jetstream.Msg] {
	return func(yield func(jetstream.Msg) bool) {
		limited, cancel := context.WithTimeout(ctx, 2*Attempt)
		defer cancel()
		consumer, err := s.CreateConsumer(limited, jetstream.ConsumerConfig{
			FilterSubject: filter, HeadersOnly: headersOnly,
			AckPolicy: jetstream.AckNonePolicy, InactiveThreshold: time.Minute, MemoryStorage: true, Replicas: 1,
		})
		if err != nil {
			return
		}
		defer DeleteConsumer(ctx, s, consumer.CachedInfo().Name)
		pending := int(min(consumer.CachedInfo().NumPending, 10_000))
		if pending == 0 {
			return
		}
		batch, err := consumer.Fetch(pending, jetstream.FetchMaxWait(2*time.Second))
		if err != nil {
			return
		}
		for m := range batch.Messages() {
			if !yield(m) {
				return
			}
		}
	}
}

// DeleteConsumer leaves no consumer to expire, even if ctx has ended: a stream
// allows 1,000 by default.
func DeleteConsumer(ctx context.Context, s jetstream.Stream, name string) {
	remove := func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), Attempt)
		defer cancel()
		_ = s.DeleteConsumer(ctx, name)
	}
	// A cluster takes a round of its own for that, and never answers for a dead server.
	if s.CachedInfo().Config.Replicas > 1 {
		go remove()
	} else {
		remove()
	}
}
