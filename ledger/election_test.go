package ledger_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	lt "jobledger/internal/testing/ledgertest"
	"jobledger/ledger"
)

// An election holds back the answers to requests for consumers until it is over, and
// has a replaced leader deny a number of messages.
type election struct {
	jetstream.JetStream
	over    chan struct{}
	denials atomic.Int32
	// Of the requests that are held, orphans are those that were cancelled meanwhile.
	held, orphans atomic.Int32
}

type electingStream struct {
	jetstream.Stream
	during *election
}

func (e *election) Stream(ctx context.Context, name string) (jetstream.Stream, error) {
	s, err := e.JetStream.Stream(ctx, name)
	return electingStream{s, e}, err
}

func (s electingStream) CreateConsumer(ctx context.Context, cfg jetstream.ConsumerConfig) (jetstream.Consumer, error) {
	consumer, err := s.Stream.CreateConsumer(ctx, cfg)
	s.during.held.Add(1)
	<-s.during.over
	if errors.Is(ctx.Err(), context.Canceled) {
		s.during.orphans.Add(1)
	}
	return consumer, err
}

func (s electingStream) GetMsg(ctx context.Context, seq uint64, opts ...jetstream.GetMsgOpt) (*jetstream.RawStreamMsg, error) {
	if s.during.denials.Add(-1) >= 0 {
		return nil, jetstream.ErrMsgNotFound
	}
	return s.Stream.GetMsg(ctx, seq, opts...)
}

func TestReadsGoOnInAnElection(t *testing.T) {
	t.Parallel()
	js := lt.NewCluster(t).JS[0]
	lt.Must(ledger.Open(t.Context(), js, ledger.Options{Replicas: 3}))
	e := &election{JetStream: js, over: make(chan struct{})}
	log := lt.Must(ledger.Open(t.Context(), e, ledger.Options{}))
	ctx := t.Context()
	for i, id := range []string{"a", "b", "a"} {
		lt.Must(log.Return(ctx, id, fmt.Sprint(i), ledger.Result{}))
	}
	for _, c := range []struct {
		walk func(context.Context, ledger.Filter) iter.Seq2[ledger.Event, error]
		jid  string
		want string
	}{{log.Read, "a", "1 3 "}, {log.Follow, "a", "1 3 "}, {log.Follow, "", "1 2 3 "}} {
		e.denials.Store(1)
		limited, cancel := context.WithTimeout(ctx, time.Minute)
		got := ""
		for event, err := range c.walk(limited, ledger.Filter{JID: c.jid}) {
			got += fmt.Sprint(lt.Must(event, err).Seq, " ")
			if event.Seq == 3 || event.Lost {
				break
			}
		}
		cancel()
		if got != c.want || e.denials.Load() >= 0 {
			t.Errorf("%q: got %s, want %s, with %d denials left", c.jid, got, c.want, e.denials.Load())
		}
	}
	close(e.over)
	lt.Eventually(t, "no consumer to be left", func() bool {
		return e.held.Load() >= 3 && lt.Must(js.Stream(t.Context(), "LEDGER")).CachedInfo().State.Consumers == 0
	})
	if n := e.orphans.Load(); n > 0 {
		t.Errorf("%d requests were cancelled, and their consumers would stay", n)
	}
}
