package streams_test

import (
	"context"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"jobledger/internal/storage/streams"
	lt "jobledger/internal/testing/ledgertest"
)

func TestALeaderThatAnswersNoPurgeIsReplaced(t *testing.T) {
	t.Parallel() // it mostly waits
	c := lt.NewCluster(t)
	stream := lt.Must(streams.Ensure(t.Context(), c.JS[0], jetstream.StreamConfig{Name: "S", Replicas: 3}))
	written, silent := lt.Must(c.JS[0].Publish(t.Context(), "S", nil)), c.AwaitCurrent(c.JS[0], "S")

	// The purges that are sent to the first server get through only while another replica leads.
	const purge = "$JS.API.STREAM.PURGE.S"
	lt.Check(c.Servers[0].GlobalAccount().AddMapping(purge, "detour"))
	lt.Must(c.JS[0].Conn().Subscribe("detour", func(m *nats.Msg) {
		if info, err := stream.Peek(t.Context()); err == nil && info.Cluster.Leader != silent {
			_ = c.JS[1].Conn().PublishRequest(purge, m.Reply, m.Data) // the barrier tries again
		}
	}))

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if info := lt.Must(stream.State(ctx)); info.Cluster.Leader == silent || info.State.LastSeq != written.Sequence {
		t.Errorf("%s leads, at %d; %s was silent", info.Cluster.Leader, info.State.LastSeq, silent)
	}
}
