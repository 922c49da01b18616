//go:build faulty

package eventlog

import (
	"context"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"jobledger/internal/storage/streams"
)

// The fault suite must catch a ledger that takes a head to be good for a second.
func init() {
	freshState = func(s *streams.Stream, ctx context.Context) (*jetstream.StreamInfo, error) {
		return s.StateSince(ctx, time.Now().Add(-time.Second))
	}
}
