package streams_test

import (
	"errors"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"jobledger/internal/storage/streams"
	lt "jobledger/internal/testing/ledgertest"
)

func TestCountsByAFilter(t *testing.T) {
	s := lt.Must(server.NewServer(&server.Options{DontListen: true, NoSigs: true, JetStream: true, JetStreamDomain: "hub", StoreDir: t.TempDir()}))
	s.Start()
	defer s.Shutdown()
	ctx, conn := t.Context(), lt.Must(nats.Connect("", nats.InProcessServer(s)))
	defer conn.Close()
	js := lt.Must(jetstream.New(conn))
	lt.Must(js.CreateStream(ctx, jetstream.StreamConfig{Name: "S", Subjects: []string{"a.*", "b.*"}}))
	for _, subject := range []string{"a.1", "a.2", "a.2", "b.1"} {
		lt.Must(js.Publish(ctx, subject, nil))
	}
	for _, js := range []jetstream.JetStream{js, lt.Must(jetstream.NewWithDomain(conn, "hub")), lt.Must(jetstream.NewWithAPIPrefix(conn, "$JS.hub.API"))} {
		stream := lt.Must(streams.Ensure(ctx, js, jetstream.StreamConfig{Name: "S"}))
		for filter, want := range map[string][2]uint64{">": {3, 4}, "a.>": {2, 3}, "c.>": {0, 0}} {
			if got := lt.Must(stream.Count(ctx, filter, 4)); [2]uint64{got.Subjects, got.Messages} != want || got.Info.State.LastSeq != 4 {
				t.Errorf("%+v, %q: got %+v, want %d", js.Options(), filter, got, want)
			}
		}
	}
	stream := lt.Must(streams.Ensure(ctx, js, jetstream.StreamConfig{Name: "S"}))
	lt.Check(js.DeleteStream(ctx, "S"))
	if _, err := stream.Count(ctx, "a.>", 0); !errors.Is(err, jetstream.ErrStreamNotFound) {
		t.Errorf("without a stream: %v", err)
	}
}
