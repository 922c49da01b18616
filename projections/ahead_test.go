package projections_test

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	lt "jobledger/internal/testing/ledgertest"
	"jobledger/ledger"
)

// In a burst of writes, a follower often delivers an event before the leader has stored
// it. NATS puts each consumer on any replica, so among several some are on followers.
func TestAReplicaThatIsAheadOfItsLeaderDisturbsNothing(t *testing.T) {
	t.Parallel()
	c, view := lt.NewCluster(t), newCounter(1)
	log := lt.Must(ledger.Open(t.Context(), c.JS[0], ledger.Options{Replicas: 3}))
	writing, done := context.WithCancel(t.Context())
	var readers, writers sync.WaitGroup
	const bursts, burst = 150, 8
	for range 6 {
		dir := t.TempDir()
		store := view.open(dir, log)
		// Pebble writes this file anew whenever it is opened.
		openings := func() []string { return lt.Must(filepath.Glob(filepath.Join(dir, "pebble", "OPTIONS-*"))) }
		first := openings()
		readers.Go(func() {
			defer store.Close()
			for writing.Err() == nil {
				view.sum(t, store)
			}
			if sum := view.sum(t, store); sum != bursts*burst || store.Divergence() != "" || !slices.Equal(openings(), first) {
				t.Errorf("sum %d, divergence %q, opened as %q and then %q", sum, store.Divergence(), first, openings())
			}
		})
	}
	for minion := range burst {
		writers.Go(func() {
			for jid := range bursts {
				lt.Must(log.Return(t.Context(), fmt.Sprint(jid), fmt.Sprint(minion), ledger.Result{Retcode: 1}))
			}
		})
	}
	writers.Wait()
	done()
	readers.Wait()
}
