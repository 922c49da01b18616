package server

import (
	"fmt"
	"testing"
	"time"

	lt "jobledger/internal/testing/ledgertest"
	"jobledger/ledger"
)

func (f fixture) fromStart() *watcher {
	w := &watcher{feeds: f.feeds, live: lt.Must(f.log.Head(f.Context())), since: time.Now()}
	f.Cleanup(w.leave)
	return w
}

func (f fixture) nextOf(w *watcher, want uint64) *notice {
	f.Helper()
	n := lt.Must(w.next(f.Context(), nil))
	if n.Seq != want {
		f.Fatalf("got event %d, want %d", n.Seq, want)
	}
	return n
}

func TestWatchersShareEventsAndMissNoneWhenTheyFallBehind(t *testing.T) {
	t.Parallel()
	f := setup(t)
	write := func(seq uint64, size int) {
		lt.Must(f.log.Return(t.Context(), "J", fmt.Sprint(seq), ledger.Result{Value: make([]byte, size)}))
	}
	fast, slow := f.fromStart(), f.fromStart()
	write(1, 1)
	if f.nextOf(fast, 1) != f.nextOf(slow, 1) {
		t.Error("each read the first event for itself")
	}
	write(2, 1)
	write(3, feedWindow)
	missed := f.nextOf(fast, 2)
	f.nextOf(fast, 3)
	if f.nextOf(slow, 2) == missed {
		t.Error("a feed kept more than its window")
	}
	f.nextOf(slow, 3)
	write(4, 1)
	if f.nextOf(fast, 4) != f.nextOf(slow, 4) {
		t.Error("they did not meet again")
	}
	fast.leave()
	slow.leave()
	if len(f.feeds.all) > 0 {
		t.Errorf("%d feeds have outlasted their watchers", len(f.feeds.all))
	}
}

func TestAWatcherWhoResumesGetsNothingThatWasErased(t *testing.T) {
	t.Parallel()
	f := setup(t)
	early := f.fromStart()
	f.call(200, returnOfSize("m", 1))
	f.nextOf(early, 1)
	f.call(200, `POST /v1/jobs/J/erase {"reason":"a test"}`)
	if n := f.nextOf(f.fromStart(), 1); n.Data != nil {
		t.Errorf("got %s", n.Data)
	}
}
