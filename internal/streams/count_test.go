package streams_test

import (
	"errors"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	lt "jobledger/internal/ledgertest"
	"jobledger/internal/streams"
)

func TestAWitnessCountsTheSubjectsOfAFilter(t *testing.T) {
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
		for filter, want := range map[string]uint64{"": 3, "a.>": 2, "c.>": 0} {
			if got := lt.Must(streams.NewWitness(js, "S").Info(ctx, filter)).State; got.NumSubjects != want || got.LastSeq != 4 || got.Subjects != nil {
				t.Errorf("%+v, %q: got %+v, want %d subjects", js.Options(), filter, got, want)
			}
		}
	}
	if _, err := streams.NewWitness(js, "none").Info(ctx, "a.>"); !errors.Is(err, jetstream.ErrStreamNotFound) {
		t.Errorf("without a stream: %v", err)
	}
}
