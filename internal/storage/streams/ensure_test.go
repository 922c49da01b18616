package streams_test

import (
	"context"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"jobledger/internal/storage/streams"
	lt "jobledger/internal/testing/ledgertest"
)

// lagging does not find a stream at first, as a cluster that is still creating it.
type lagging struct {
	jetstream.JetStream
	misses int
}

func (l *lagging) Stream(ctx context.Context, name string) (jetstream.Stream, error) {
	l.misses--
	if l.misses >= 0 {
		return nil, jetstream.ErrStreamNotFound
	}
	return l.JetStream.Stream(ctx, name)
}

func TestEnsureWaitsForAStreamThatAnotherCreates(t *testing.T) {
	js := lt.Embedded(t)
	cfg := jetstream.StreamConfig{Name: "S", Subjects: []string{"s"}, Description: "theirs"}
	lt.Must(streams.Ensure(t.Context(), js, cfg))

	cfg.Description = "ours"
	s, err := streams.Ensure(t.Context(), &lagging{js, 3}, cfg)
	if err != nil {
		t.Fatal(err)
	}
	if got := s.CachedInfo().Config.Description; got != "theirs" {
		t.Errorf("the stream is %s, want theirs", got)
	}
}
