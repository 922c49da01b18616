package streams

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"maps"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// MaxBatch is the most messages that NATS takes in one batch, by default.
const MaxBatch = 1000

// PublishAll stores all of the messages or none, side by side and with one sync, and
// returns the sequence of the first. Each needs its subject to be empty. If it fails
// they may have been stored all the same. It leaves them unchanged.
func PublishAll(ctx context.Context, js jetstream.JetStream, msgs []*nats.Msg) (first uint64, _ error) {
	id, guard := []string{rand.Text()}, []string{"0"}
	var staged nats.Msg
	staged.Header = nats.Header{}
	for i, msg := range msgs {
		if i > 0 {
			if err := js.Conn().PublishMsg(&staged); err != nil {
				return 0, err
			}
		}
		clear(staged.Header)
		maps.Copy(staged.Header, msg.Header)
		staged.Subject, staged.Data = msg.Subject, msg.Data
		staged.Header["Nats-Batch-Id"], staged.Header["Nats-Batch-Sequence"] = id, []string{strconv.Itoa(i + 1)}
		staged.Header[jetstream.ExpectedLastSubjSeqHeader] = guard
	}
	staged.Header.Set("Nats-Batch-Commit", "1")
	reply, err := Once(ctx, js, func(ctx context.Context) (*nats.Msg, error) { return js.Conn().RequestMsgWithContext(ctx, &staged) })
	if err != nil {
		return 0, err
	}
	var ack struct {
		Seq, Count uint64
		Error      *jetstream.APIError
	}
	switch err := json.Unmarshal(reply.Data, &ack); {
	case err != nil:
		return 0, err
	case ack.Error != nil:
		return 0, ack.Error
	case ack.Count != uint64(len(msgs)):
		return 0, errors.New("NATS did not take the messages as one batch")
	}
	return ack.Seq - ack.Count + 1, nil
}
