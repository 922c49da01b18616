package streams

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"jobledger/internal/pause"
)

// ErrNoMajority reports that no leader of a stream has shown that it has one.
var ErrNoMajority = errors.New("NATS has no leader in touch with a majority of its servers")

// A barrier lets the readers that wait at one time share a round through the stream's consensus.
type barrier struct {
	mu      sync.Mutex
	waiting *round // the readers for whom no round has begun
	running bool
	passed  *round // the last that succeeded
	// unanswered counts the purges in a row that have timed out. Only the running round uses it.
	unanswered int
}

type round struct {
	began time.Time
	done  chan struct{}
	info  *jetstream.StreamInfo
	err   error
}

// State returns a state of the stream that holds every write acknowledged before the
// call, and asks until it has one or ctx ends. The result is shared, and must not be changed.
func (s *Stream) State(ctx context.Context) (*jetstream.StreamInfo, error) {
	if !Shared(s.js) {
		return s.Peek(ctx)
	}
	for {
		r := s.join()
		select {
		case <-r.done:
			if !Transient(r.err) {
				return r.info, r.err
			}
		case <-ctx.Done():
			return nil, fmt.Errorf("stream %s: %w", s.Name(), ErrNoMajority)
		}
	}
}

// StateSince is like [Stream.State] for the writes that were acknowledged before a moment.
func (s *Stream) StateSince(ctx context.Context, moment time.Time) (*jetstream.StreamInfo, error) {
	if r := s.barrier.last(); r != nil && r.began.After(moment) {
		return r.info, nil
	}
	return s.State(ctx)
}

// Reached returns the last sequence of the latest [Stream.State], or 0.
func (s *Stream) Reached() uint64 {
	if r := s.barrier.last(); r != nil {
		return r.info.State.LastSeq
	}
	return 0
}

func (b *barrier) last() *round {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.passed
}

// Peek returns the state as any server that believes that it leads has it, which may be old.
func (s *Stream) Peek(ctx context.Context) (*jetstream.StreamInfo, error) {
	return Info(ctx, s.js, s.Name())
}

func (s *Stream) join() *round {
	b := &s.barrier
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.waiting == nil {
		b.waiting = &round{done: make(chan struct{})}
	}
	if !b.running {
		b.running = true
		go s.runRounds()
	}
	return b.waiting
}

// runRounds ends when nobody waits. A round queues behind the stream's writes, so one
// that follows a failure is given longer.
func (s *Stream) runRounds() {
	for b, limit := &s.barrier, Attempt; ; {
		b.mu.Lock()
		r := b.waiting
		b.waiting, b.running = nil, r != nil
		b.mu.Unlock()
		if r == nil {
			return
		}
		term, cancel := untilElection(context.Background(), s.js)
		limited, stop := context.WithTimeout(term, limit)
		r.began = time.Now()
		r.info, r.err = s.passBarrier(limited)
		switch {
		case r.err == nil:
			limit = Attempt
			b.mu.Lock()
			b.passed = r
			b.mu.Unlock()
		case term.Err() != nil:
			r.err = ErrNoMajority
		case limited.Err() != nil:
			limit = 2 * Attempt
		case Transient(r.err):
			pause.For(term, 20*time.Millisecond)
		}
		stop()
		cancel()
		close(r.done)
	}
}

// passBarrier asks for the state before and after a request that needs a majority.
//
// NATS does not say which server has answered that request, and a leader that has been
// replaced still tells its state. So every answer about the state is heard, not only the
// first, and all must come from one leader, which has heard from a majority between them.
func (s *Stream) passBarrier(ctx context.Context) (*jetstream.StreamInfo, error) {
	conn := s.js.Conn()
	answers, err := conn.SubscribeSync(conn.NewInbox())
	if err != nil {
		return nil, err
	}
	defer func() { _ = answers.Unsubscribe() }()
	ask := func() (*jetstream.StreamInfo, error) {
		if err := conn.PublishRequest(s.api("STREAM.INFO"), answers.Subject, nil); err != nil {
			return nil, err
		}
		return parseInfo(answers.NextMsgWithContext(ctx))
	}

	before, err := ask()
	if err != nil || before.Config.Replicas <= 1 {
		return before, err
	} else if !leads(before) {
		return nil, ErrNoMajority
	}
	if err := s.purgeNothing(ctx, before.Cluster.Leader); err != nil {
		return nil, err
	}
	if rivals, _, _ := answers.Pending(); rivals > 0 {
		return nil, ErrNoMajority
	}
	after, err := ask()
	if err == nil && !ledThroughout(before, after) {
		err = ErrNoMajority
	}
	return after, err
}

// noPurge removes nothing, on two counts.
var noPurge = []byte(`{"seq":1,"filter":"barrier"}`)

// purgeNothing is answered once a majority has stored the request, and the leader has applied all before it.
//
// A replica whose catch-up was aborted as its server started takes itself to be recovering until the
// next start, and answers no purge or deletion if it leads. So a leader that stays silent is replaced.
func (s *Stream) purgeNothing(ctx context.Context, leader string) error {
	b := &s.barrier
	_, err := parseInfo(s.js.Conn().RequestWithContext(ctx, s.api("STREAM.PURGE"), noPurge))
	if !errors.Is(err, context.DeadlineExceeded) {
		b.unanswered = 0
		return err
	}
	b.unanswered++
	if b.unanswered%3 == 0 {
		go s.stepDown(context.WithoutCancel(ctx), leader, "")
	}
	return err
}

// leads reports whether a state comes from a leader: a member without one answers too.
// One that is elected sets LeaderSince once it has stored its predecessor's writes.
func leads(info *jetstream.StreamInfo) bool {
	c := info.Cluster
	return c != nil && c.Leader != "" && c.LeaderSince != nil &&
		!slices.ContainsFunc(c.Replicas, func(p *jetstream.PeerInfo) bool { return p.Name == c.Leader })
}

// ledThroughout compares only readings of the leader's own clock.
func ledThroughout(before, after *jetstream.StreamInfo) bool {
	if !leads(after) || after.Cluster.Leader != before.Cluster.Leader || !after.Cluster.LeaderSince.Equal(*before.Cluster.LeaderSince) {
		return false
	}
	heard := 1
	for _, peer := range after.Cluster.Replicas {
		// Active is 0 for a peer that was never heard, and for one that was while the state was made.
		if peer.Active <= after.TimeStamp.Sub(before.TimeStamp) && (peer.Active > 0 || peer.Current) {
			heard++
		}
	}
	return 2*heard > max(after.Config.Replicas, len(after.Cluster.Replicas)+1)
}
