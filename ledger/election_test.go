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

	lt "jobledger/internal/ledgertest"
	"jobledger/ledger"
	"jobledger/subjects"
)

// An election holds back the answers to requests for consumers until it is over, and
// has a replaced leader deny a number of messages.
type election struct {
	jetstream.JetStream
	over    chan struct{}
	denials atomic.Int32
	// stale, once, is a subject filter for which it has only the messages through a sequence.
	stale atomic.Pointer[prefix]
	// Of the requests that are held, orphans are those that were cancelled meanwhile.
	held, orphans atomic.Int32
}

type prefix struct {
	filter  string
	through uint64
}

// knows returns how far the leader that answers for a filter has come.
func (e *election) knows(filter string) (through uint64, stale bool) {
	if p := e.stale.Load(); p != nil && p.filter == filter && e.stale.CompareAndSwap(p, nil) {
		return p.through, true
	}
	return 0, false
}

func (s electingStream) GetLastMsgForSubject(ctx context.Context, filter string) (*jetstream.RawStreamMsg, error) {
	if through, stale := s.during.knows(filter); stale && through == 0 {
		return nil, jetstream.ErrMsgNotFound
	} else if stale {
		return s.Stream.GetMsg(ctx, through)
	}
	return s.Stream.GetLastMsgForSubject(ctx, filter)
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
	if <-s.during.over; errors.Is(ctx.Err(), context.Canceled) {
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
			if got += fmt.Sprint(lt.Must(event, err).Seq, " "); event.Seq == 3 || event.Lost {
				break
			}
		}
		if cancel(); got != c.want || e.denials.Load() >= 0 {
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

func TestAReplacedLeaderCutsNothingShort(t *testing.T) {
	ctx, js := t.Context(), lt.NewCluster(t).JS[0]
	lt.Must(ledger.Open(ctx, js, ledger.Options{Replicas: 3}))
	e := &election{JetStream: js, over: make(chan struct{})}
	close(e.over)
	log := lt.Must(ledger.Open(ctx, e, ledger.Options{}))
	for i, id := range []string{"a", "b", "a", "a"} {
		lt.Must(log.Return(ctx, id, fmt.Sprint(i), ledger.Result{}))
	}
	read := func(f ledger.Filter, known uint64, want string) {
		t.Helper()
		f.JID = "a"
		e.stale.Store(&prefix{"job.a.>", known})
		got := ""
		for _, event := range lt.Events(t, log, f) {
			got += fmt.Sprint(event.Seq, " ")
		}
		if got != want || e.stale.Load() != nil {
			t.Errorf("%+v, from a leader at %d: got %q, want %q", f, known, got, want)
		}
	}
	read(ledger.Filter{}, 0, "1 3 4 ")
	read(ledger.Filter{}, 3, "1 3 4 ")
	read(ledger.Filter{Through: 3}, 1, "1 3 ")
	read(ledger.Filter{After: 1}, 3, "3 4 ")
	lt.Check(log.Archive(ctx, 2))
	read(ledger.Filter{Minion: "3"}, 3, "4 ")

	// It knows neither of the erasure nor of the job's message and body.
	lt.Must(log.Return(ctx, "secret", "m", ledger.Result{Value: noise(2 << 20)}))
	e.stale.Store(&prefix{"ledger.erase.*", 0})
	log.OnStep(func(step string) {
		if step == "rewritten" {
			e.denials.Store(2)
		}
	})
	lt.Must(log.Remove(ctx, ledger.Removal{Kind: subjects.Erase, JIDs: []string{"secret"}, Reason: "a test"}))
	if left := lt.Must(js.Stream(ctx, "OBJ_LEDGER_BODIES")).CachedInfo().State.Msgs; left > 0 || e.denials.Load() >= 0 {
		t.Errorf("the erased body still has %d messages, with %d denials left", left, e.denials.Load())
	}
}
