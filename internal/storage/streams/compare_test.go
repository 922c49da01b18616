package streams_test

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"jobledger/internal/storage/streams"
	lt "jobledger/internal/testing/ledgertest"
)

// narrowing is a JetStream on which a server's replica seems to have only the subject that
// a function names for it, if that names any.
type narrowing struct {
	jetstream.JetStream
	only func(server string) string
}

func (n narrowing) Stream(ctx context.Context, name string) (jetstream.Stream, error) {
	s, err := n.JetStream.Stream(ctx, name)
	return narrowedStream{s, n.only}, err
}

type narrowedStream struct {
	jetstream.Stream
	only func(server string) string
}

func (s narrowedStream) CreateConsumer(ctx context.Context, cfg jetstream.ConsumerConfig) (jetstream.Consumer, error) {
	c, err := s.Stream.CreateConsumer(ctx, cfg)
	if err != nil {
		return nil, err
	}
	cfg.FilterSubject = s.only(c.CachedInfo().Cluster.Leader)
	if cfg.FilterSubject == "" {
		return c, nil
	}
	return s.UpdateConsumer(ctx, cfg)
}

func TestADifferenceThatLagWouldExplainIsLookedAtAgain(t *testing.T) {
	t.Parallel() // it mostly waits
	c := lt.NewCluster(t)
	const never = 100
	for name, test := range map[string]struct {
		// The leader or a follower has only one of the messages 1 and 2, until so many rechecks have found that.
		leader bool
		has    string
		until  int32

		rechecks int32 // that find it
		flaw     uint64
	}{
		"late_write":   {has: "1", until: 2, rechecks: 2},
		"late_removal": {leader: true, has: "2", until: 2, rechecks: 2},
		"lost_end":     {has: "1", until: never, rechecks: 4, flaw: 2},
		"hole":         {has: "2", until: never, rechecks: 1, flaw: 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, cfg := t.Context(), jetstream.StreamConfig{Name: name, Subjects: []string{name + ".*"}, Replicas: 3}
			lt.Must(streams.Ensure(ctx, c.JS[0], cfg))
			lt.Must(c.JS[0].Publish(ctx, name+".1", nil))
			lt.Must(c.JS[0].Publish(ctx, name+".2", nil))
			c.AwaitCurrent(c.JS[0], name)
			replicas := streams.Replicas(lt.Must(streams.Info(ctx, c.JS[0], name)))
			odd := replicas[slices.IndexFunc(replicas, func(r streams.Replica) bool { return r.Leads == test.leader })].Server

			var rechecks atomic.Int32
			js := narrowing{c.JS[0], func(server string) string {
				if server == odd && rechecks.Load() < test.until {
					return name + "." + test.has
				}
				return ""
			}}
			part := streams.Part{
				Stream: lt.Must(streams.Ensure(ctx, js, cfg)),
				Sound:  func(*streams.Msg) bool { return true },
				InUse: func(_ context.Context, flaws []streams.Flaw) ([]streams.Flaw, error) {
					rechecks.Add(1)
					return flaws, nil
				},
			}
			got := lt.Must(part.Compare(ctx, streams.Unpaced))
			if n := rechecks.Load(); n != test.rechecks || got.Absent != nil {
				t.Errorf("%d rechecks found it, want %d; absent: %q", n, test.rechecks, got.Absent)
			}
			if test.flaw == 0 && len(got.Flaws) > 0 {
				t.Errorf("a replica that has caught up is blamed: %+v", got.Flaws)
			} else if test.flaw != 0 && (len(got.Flaws) != 1 || got.Flaws[0].Sequence != test.flaw || !slices.Equal(got.Flaws[0].Faulty, []string{odd})) {
				t.Errorf("got %+v, want message %d on %s", got.Flaws, test.flaw, odd)
			}
		})
	}
}
