package history_test

import (
	"fmt"
	"testing"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"jobledger/embedded"
	"jobledger/internal/history"
	"jobledger/internal/storage/format"
	lt "jobledger/internal/testing/ledgertest"
	"jobledger/ledger"
	"jobledger/projections"
)

// The reference is tlog with every hash stored.
func TestAgainstTlog(t *testing.T) {
	t.Parallel()
	nats := lt.Must(embedded.Start(t.TempDir(), embedded.Options{SyncInterval: time.Hour}))
	defer nats.Close()
	log, storage := lt.Open(t, nats.JetStream(), 0)
	store := lt.Must(projections.Open(t.TempDir(), log, projections.Options{Views: []projections.View{history.TreeView}}))
	defer store.Close()
	const size = 1100
	for i := range size {
		lt.Must(nats.JetStream().Publish(t.Context(), fmt.Sprint("job.J.ret.", i), []byte(map[bool]string{true: "{}"}[i%2 == 0])))
	}
	lt.Check(log.Archive(t.Context(), 600))

	var stored []tlog.Hash
	reference := tlog.HashReaderFunc(func(indexes []int64) (hashes []tlog.Hash, _ error) {
		for _, i := range indexes {
			hashes = append(hashes, stored[i])
		}
		return hashes, nil
	})
	var edge format.TreeEdge
	events := lt.Events(t, log, ledger.Filter{})
	for i, e := range events {
		stored = append(stored, lt.Must(tlog.StoredHashesForRecordHash(int64(i), e.Hash, reference))...)
		edge.Add(e.Hash)
		if edge.Head().Root != lt.Must(tlog.TreeHash(int64(i+1), reference)) {
			t.Fatalf("the edge is wrong at size %d", i+1)
		}
	}
	for _, n := range []uint64{0, 1, 255, 256, 257, 512, 777, 1024, size} {
		head, hashes := lt.Must(history.HeadAt(t.Context(), storage, store, n)), history.TreeHashes(t.Context(), storage, store, n)
		if head.Root != lt.Must(tlog.TreeHash(int64(n), reference)) {
			t.Errorf("the root is wrong at size %d", n)
		}
		for leaf := int64(0); leaf < int64(n); leaf += 85 {
			if err := tlog.CheckRecord(lt.Must(tlog.ProveRecord(int64(n), leaf, hashes)), int64(n), head.Root, leaf, events[leaf].Hash); err != nil {
				t.Errorf("leaf %d of %d: %v", leaf, n, err)
			}
		}
	}
}
