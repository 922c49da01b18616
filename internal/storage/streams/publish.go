package streams

import (
	"context"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"
)

// Publish makes one attempt to store msg, if the last message on its subject has the
// sequence last. Its refusal is [Taken].
func (s *Stream) Publish(ctx context.Context, msg *nats.Msg, last uint64) (uint64, error) {
	ack, err := Once(ctx, s.js, func(ctx context.Context) (*jetstream.PubAck, error) {
		return s.js.PublishMsg(ctx, msg, jetstream.WithExpectLastSequencePerSubject(last), jetstream.WithRetryAttempts(0))
	})
	if err != nil {
		return 0, err
	} else if ack.Duplicate {
		return 0, errDuplicate
	}
	return ack.Sequence, nil
}

// MaxBatch is the most messages that NATS takes in one batch, by default.
const MaxBatch = 1000

// PublishAll stores all of the messages or none, side by side and with one sync, and
// returns the sequence of the first. Each needs its subject to be empty. If it fails
// they may have been stored all the same.
func (s *Stream) PublishAll(ctx context.Context, msgs []*nats.Msg) (first uint64, _ error) {
	for _, msg := range msgs {
		msg.Header.Set(jetstream.ExpectedLastSubjSeqHeader, "0")
	}
	ack, err := Once(ctx, s.js, func(ctx context.Context) (*jetstreamext.BatchAck, error) {
		// An acknowledgement of the first message would cost a round trip, and ignore ctx.
		return jetstreamext.PublishMsgBatch(ctx, s.js, msgs, jetstreamext.BatchFlowControl{AckTimeout: Attempt})
	})
	if err != nil {
		return 0, err
	}
	return ack.Sequence - ack.BatchSize + 1, nil
}
