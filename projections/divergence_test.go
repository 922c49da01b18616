package projections_test

import (
	"context"
	"math"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	lt "jobledger/internal/ledgertest"
	"jobledger/ledger"
	"jobledger/projections"
)

// slowLeader leaves the last event out of its next answers about the log.
type slowLeader struct {
	jetstream.JetStream
	answers     atomic.Int64
	justElected atomic.Bool
}

func (l *slowLeader) Stream(ctx context.Context, name string) (jetstream.Stream, error) {
	s, err := l.JetStream.Stream(ctx, name)
	if err == nil && name == "LEDGER" && l.answers.Add(-1) >= 0 {
		info := s.CachedInfo()
		if info.State.LastSeq--; l.justElected.Load() {
			info.Cluster.LeaderSince = nil
		}
	}
	return s, err
}

func TestALeaderThatIsBehindIsNoDamage(t *testing.T) {
	js := &slowLeader{JetStream: lt.NewCluster(t).JS[0]}
	log := lt.Must(ledger.Open(t.Context(), js, ledger.Options{Replicas: 3}))
	view := newTally(1)
	store := view.open(t.TempDir(), log)
	defer store.Close()
	for _, minion := range []string{"a", "b"} {
		lt.Must(log.Return(t.Context(), "J", minion, ledger.Result{Retcode: 1}))
	}
	view.sum(t, store)

	js.answers.Store(3)
	if sum := view.sum(t, store); sum != 2 || store.Divergence() != "" || view.folds.Load() != 2 {
		t.Errorf("behind a replica: sum %d, %d folds, divergence %q", sum, view.folds.Load(), store.Divergence())
	}

	js.justElected.Store(true)
	js.answers.Store(3)
	if head := lt.Must(log.Head(t.Context())); head != 2 {
		t.Errorf("behind its predecessor: head %d, want 2", head)
	}

	js.justElected.Store(false)
	js.answers.Store(math.MaxInt64)
	_ = store.Read(t.Context(), view.View, func(*projections.Rows) {})
	lt.Eventually(t, "a lasting gap to be reported", func() bool { return store.Divergence() != "" })
}
