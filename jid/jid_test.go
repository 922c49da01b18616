package jid_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	lt "jobledger/internal/testing/ledgertest"
	"jobledger/jid"
)

func Example() {
	at, err := jid.Parse("20260131120000000001_4242")
	fmt.Println(at, err)
	fmt.Println(jid.Format(at.Add(time.Hour)))
	// Output:
	// 2026-01-31 12:00:00.000001 +0000 UTC <nil>
	// 20260131130000000001
}

func TestParseRefuses(t *testing.T) {
	t.Parallel()
	for _, id := range []string{
		"", "req", "2026013112000000000", "202601311200000000012", "20261331120000000001", "2026013112000000000x", "20260131120000,00001",
		"20260229120000000001", "20260100120000000001", "20260001120000000001", "20260130240000000001", "20260130126000000001", "20260130120060000001",
	} {
		if at, err := jid.Parse(id); err == nil {
			t.Errorf("%q parsed as %s", id, at)
		}
	}
}

func TestClocks(t *testing.T) {
	t.Parallel()
	js := lt.Embedded(t)
	var offset atomic.Int64
	base := time.Now().Truncate(time.Second)
	a := lt.Must(jid.Open(t.Context(), js, jid.Options{Now: func() time.Time { return base.Add(time.Duration(offset.Load())) }}))
	for _, step := range []struct{ clock, want time.Duration }{
		{0, 0},
		{0, time.Microsecond},
		{-time.Hour, 2 * time.Microsecond},
		{30 * time.Second, 30 * time.Second},
		{time.Hour, -1},
		{time.Second, 30*time.Second + time.Microsecond},
	} {
		offset.Store(int64(step.clock))
		got, err := a.Next(t.Context())
		if refused := errors.Is(err, jid.ErrClockAhead); refused != (step.want < 0) || !refused && got != jid.Format(base.Add(step.want)) {
			t.Errorf("clock at %s: %s, %v", step.clock, got, err)
		}
	}
}

func TestAllocatorsShareSwapsAndNeverCollide(t *testing.T) {
	t.Parallel()
	c := lt.NewCluster(t)
	var mu sync.Mutex
	var all []string
	var callers sync.WaitGroup
	for _, js := range c.JS {
		a := lt.Must(jid.Open(t.Context(), js, jid.Options{Replicas: 3}))
		for range 16 {
			callers.Go(func() {
				for range 20 {
					mu.Lock()
					floor := slices.Max(append(slices.Clip(all), ""))
					mu.Unlock()
					id := lt.Must(a.Next(t.Context()))
					if id <= floor {
						t.Errorf("got %s after %s was returned", id, floor)
					}
					mu.Lock()
					all = append(all, id)
					mu.Unlock()
				}
			})
		}
	}
	callers.Wait()
	slices.Sort(all)
	if len(slices.Compact(all)) != 960 {
		t.Error("a JID was issued twice")
	}
	if swaps := lt.Must(c.JS[0].Stream(t.Context(), "KV_LEDGER_JIDS")).CachedInfo().State.LastSeq; swaps >= 960 {
		t.Errorf("%d swaps for 960 JIDs", swaps)
	}
}

// loseAck applies the first swap to the real bucket and reports a time-out.
type loseAck struct {
	jetstream.JetStream
	burnt *string
}

type loseAckKV struct {
	jetstream.KeyValue
	burnt *string
}

func (l loseAck) KeyValue(ctx context.Context, bucket string) (jetstream.KeyValue, error) {
	kv, err := l.JetStream.KeyValue(ctx, bucket)
	return loseAckKV{kv, l.burnt}, err
}

func (l loseAckKV) Update(ctx context.Context, key string, value []byte, revision uint64) (uint64, error) {
	revision, err := l.KeyValue.Update(ctx, key, value, revision)
	if *l.burnt == "" {
		*l.burnt, err = string(value), context.DeadlineExceeded
	}
	return revision, err
}

func TestATimedOutSwapBurnsItsRange(t *testing.T) {
	t.Parallel()
	var burnt string
	now := time.Now()
	a := lt.Must(jid.Open(t.Context(), loseAck{lt.Embedded(t), &burnt}, jid.Options{Now: func() time.Time { return now }}))
	if jids := lt.Must(a.NextN(t.Context(), 5)); len(jids) != 5 || !slices.IsSorted(jids) || jids[0] <= burnt {
		t.Errorf("got %v after burning up to %s", jids, burnt)
	}
}
