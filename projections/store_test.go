package projections_test

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"jobledger/embedded"
	lt "jobledger/internal/testing/ledgertest"
	"jobledger/ledger"
	"jobledger/projections"
)

func Example() {
	ctx := context.Background()
	dir, _ := os.MkdirTemp("", "ledger")
	defer os.RemoveAll(dir)
	nats, err := embedded.Start(dir, embedded.Options{})
	if err != nil {
		log.Panic(err)
	}
	defer nats.Close()
	l, _ := ledger.Open(ctx, nats.JetStream(), ledger.Options{})

	lastJob := projections.View{Name: "last-job", Version: 1, Fold: func(rows *projections.Rows, e ledger.Event) {
		rows.Put(e.Minion, e.JID)
	}}
	store, err := projections.Open(filepath.Join(dir, "views"), l, projections.Options{Views: []projections.View{lastJob}})
	if err != nil {
		log.Panic(err)
	}
	defer store.Close()

	_, _ = l.Return(ctx, "deploy-42", "web01", ledger.Result{Value: true})
	var jid string
	err = store.Read(ctx, lastJob, func(rows *projections.Rows) { rows.Get("web01", &jid) })
	fmt.Println(jid, err)
	// Output: deploy-42 <nil>
}

// A counter is a view that sums retcodes, so an event folded twice or not at all
// changes its answer.
type counter struct {
	projections.View
	folds atomic.Int64
}

func newCounter(version int) *counter {
	v := &counter{}
	v.View = projections.View{Name: "counter", Version: version, Fold: func(rows *projections.Rows, e ledger.Event) {
		v.folds.Add(1)
		var sum, n int
		rows.Get("sum", &sum)
		lt.Check(e.Data.Get("retcode").Decode(&n))
		rows.Put("sum", sum+n)
	}}
	return v
}

func (v *counter) open(dir string, log *ledger.Log) *projections.Store {
	return lt.Must(projections.Open(dir, log, projections.Options{Views: []projections.View{v.View}}))
}

func (v *counter) sum(t *testing.T, s *projections.Store) (sum int) {
	lt.Check(s.Read(t.Context(), v.View, func(rows *projections.Rows) { sum = 0; rows.Get("sum", &sum) }))
	return sum
}

func fill(t *testing.T, n, retcode int) *ledger.Log {
	log, _ := lt.Log(t)
	for i := range n {
		lt.Must(log.Return(t.Context(), "J", fmt.Sprint(i), ledger.Result{Retcode: retcode}))
	}
	return log
}

func TestAReadSeesEveryAcknowledgedWrite(t *testing.T) {
	t.Parallel()
	c := lt.NewCluster(t)
	view := newCounter(1)
	var logs []*ledger.Log
	var stores []*projections.Store
	for _, js := range c.JS {
		logs = append(logs, lt.Must(ledger.Open(t.Context(), js, ledger.Options{Replicas: 3})))
		stores = append(stores, view.open(t.TempDir(), logs[len(logs)-1]))
		defer stores[len(stores)-1].Close()
	}
	var acknowledged atomic.Int64
	var writers sync.WaitGroup
	for w := range 3 {
		writers.Go(func() {
			for i := range 50 {
				lt.Must(logs[w].Return(t.Context(), fmt.Sprint(w), fmt.Sprint(i), ledger.Result{Retcode: 1}))
				if floor, got := int(acknowledged.Add(1)), view.sum(t, stores[(w+1)%3]); got < floor {
					t.Errorf("read %d after %d were acknowledged", got, floor)
				}
				if i == 25 {
					lt.Check(stores[w].Rebuild(t.Context()))
				}
			}
		})
	}
	writers.Wait()
	for _, s := range stores {
		if got := view.sum(t, s); got != 150 {
			t.Errorf("sum %d", got)
		}
	}
}

func TestTheStoreIsDisposable(t *testing.T) {
	t.Parallel()
	log := fill(t, 20, 1)
	files := func(pattern string, damage func(path string)) func(string) {
		return func(dir string) {
			paths := lt.Must(filepath.Glob(filepath.Join(dir, "pebble", pattern)))
			if len(paths) == 0 {
				t.Fatalf("no %s to damage", pattern)
			}
			for _, path := range paths {
				damage(path)
			}
		}
	}
	remove := func(path string) { lt.Check(os.RemoveAll(path)) }
	garble := func(path string) {
		lt.Check(os.WriteFile(path, bytes.Repeat([]byte("x"), len(lt.Must(os.ReadFile(path)))), 0o600))
	}
	flip := func(path string) {
		b := lt.Must(os.ReadFile(path))
		b[10] ^= 1
		lt.Check(os.WriteFile(path, b, 0o600))
	}
	for name, c := range map[string]struct {
		damage              func(dir string)
		log                 *ledger.Log
		version, sum, folds int
	}{
		"intact":           {func(string) {}, log, 1, 20, 0},
		"deleted":          {remove, log, 1, 20, 20},
		"missing table":    {files("*.sst", remove), log, 1, 20, 20},
		"flipped bit":      {files("*.sst", flip), log, 1, 20, 20},
		"garbled table":    {files("*.sst", garble), log, 1, 20, 20},
		"garbled manifest": {files("MANIFEST*", garble), log, 1, 20, 20},
		"garbled options":  {files("OPTIONS*", garble), log, 1, 20, 20},
		"other version":    {func(string) {}, log, 2, 20, 20},
		"shorter log":      {func(string) {}, fill(t, 5, 3), 1, 15, 5},
		"as long a log":    {func(string) {}, fill(t, 20, 3), 1, 60, 20},
		"longer log":       {func(string) {}, fill(t, 25, 3), 1, 75, 25},
	} {
		t.Run(name, func(t *testing.T) {
			dir, before, after := t.TempDir(), newCounter(1), newCounter(c.version)
			s := before.open(dir, log)
			before.sum(t, s)
			lt.Check(s.Close())
			c.damage(dir)
			s = after.open(dir, c.log)
			defer s.Close()
			if sum := after.sum(t, s); sum != c.sum || int(after.folds.Load()) != c.folds {
				t.Errorf("sum %d after %d folds, want %d after %d", sum, after.folds.Load(), c.sum, c.folds)
			}
		})
	}
}

func TestDeletedWhileOpen(t *testing.T) {
	t.Parallel()
	log, dir, view := fill(t, 3, 1), t.TempDir(), newCounter(1)
	s := view.open(dir, log)
	view.sum(t, s)
	lt.Check(os.RemoveAll(dir))
	lt.Must(log.Return(t.Context(), "K", "m", ledger.Result{Retcode: 1}))
	if got := view.sum(t, s); got != 4 {
		t.Errorf("sum %d", got)
	}
	lt.Check(s.Close())
}

func TestUnreadableEventsAreCountedAndStopNothing(t *testing.T) {
	t.Parallel()
	log, js := lt.Log(t)
	dir, view := t.TempDir(), newCounter(1)
	lt.Must(js.Publish(t.Context(), "job.J.ret.m", []byte("oops")))
	lt.Must(js.Publish(t.Context(), "job.J.ret.m", []byte(`{"retcode": 7}`)))
	lt.Must(js.Publish(t.Context(), "topology.oops", nil))
	for range 2 {
		s := view.open(dir, log)
		if sum := view.sum(t, s); sum != 7 || s.Status() != (projections.Status{Position: 3, SetAside: 2}) {
			t.Errorf("sum %d, %+v", sum, s.Status())
		}
		if _, err := projections.Open(dir, log, projections.Options{}); err == nil {
			t.Error("the store was opened twice")
		}
		lt.Check(s.Close())
	}
}
