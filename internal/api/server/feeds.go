package server

import (
	"context"
	"slices"
	"sort"
	"sync"
	"time"

	"jobledger/internal/budget"
	"jobledger/ledger"
)

const (
	// A feed keeps up to feedWindow bytes of events for its slower watchers, and feedTrail for those who may join.
	feedWindow, feedTrail = 4 << 20, 256 << 10
	// noticeSize is about what a notice takes beside its data.
	noticeSize = 2048
	// nearly is how many sequences a feed may be behind a watcher that has lost its own. Those who
	// fall out of one feed do so one after another, and should meet in the next.
	nearly = 256
)

// feeds reads the log once for all watchers who are at about the same place in it.
//
// A feed goes as fast as its fastest watcher. One that falls out of its window goes on in another
// feed, and moves up when it reaches the window of one ahead. So no watcher waits for another.
type feeds struct {
	log    *ledger.Log
	limits *limits
	share  *watchShare

	mu  sync.Mutex
	all []*feed
}

// A feed follows the log, or one job in it.
type feed struct {
	jid  string
	born time.Time
	stop context.CancelFunc
	// wanted tells it to read one more event.
	wanted chan struct{}

	// The lock of its feeds guards the rest. Recent has every event with from < Seq <= tip.
	from, tip uint64
	recent    []*notice
	size      int
	watchers  []*watcher
	err       error
	// grown is closed, and replaced, when it has another event or an error.
	grown chan struct{}
}

// A watcher is one client's place in the log.
type watcher struct {
	feeds *feeds
	jid   string
	after uint64
	// The log ended at live when the watcher came, which was at since.
	live  uint64
	since time.Time
	feed  *feed
}

// next returns the watcher's next event, or nil if idle fires first.
func (w *watcher) next(ctx context.Context, idle <-chan time.Time) (*notice, error) {
	for {
		n, grown, err := w.poll()
		if grown == nil {
			return n, err
		}
		select {
		case <-grown:
		case <-idle:
			return nil, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// poll returns the next event, or an error, or else a channel to wait on.
func (w *watcher) poll() (*notice, <-chan struct{}, error) {
	w.feeds.mu.Lock()
	defer w.feeds.mu.Unlock()
	if w.feed != nil && w.feed.err != nil {
		return nil, nil, w.feed.err
	}
	f := w.bestFeed()
	if f != w.feed {
		w.part()
		w.feed, f.watchers = f, append(f.watchers, w)
	}
	if i := sort.Search(len(f.recent), func(i int) bool { return f.recent[i].Seq > w.after }); i < len(f.recent) {
		n := f.recent[i]
		w.after = n.Seq
		f.trim()
		return n, nil, nil
	}
	select {
	case f.wanted <- struct{}{}:
	default:
	}
	return nil, f.grown, nil
}

// bestFeed returns the furthest feed that can serve the watcher, and of equal ones the oldest.
func (w *watcher) bestFeed() (best *feed) {
	for _, f := range w.feeds.all {
		// An older feed may hold what was erased before the watcher came.
		fresh := w.after >= w.live || f.born.After(w.since)
		if f.jid == w.jid && f.err == nil && fresh && f.from <= w.after && w.after <= f.tip+nearly && (best == nil || f.tip > best.tip) {
			best = f
		}
	}
	if best == nil {
		best = w.feeds.start(w.jid, w.after)
	}
	return best
}

func (w *watcher) leave() {
	w.feeds.mu.Lock()
	defer w.feeds.mu.Unlock()
	w.part()
}

// part leaves the feed, which ends with its last watcher.
func (w *watcher) part() {
	f := w.feed
	if f == nil {
		return
	}
	w.feed, f.watchers = nil, slices.DeleteFunc(f.watchers, func(other *watcher) bool { return other == w })
	if len(f.watchers) == 0 {
		f.stop()
		w.feeds.all = slices.DeleteFunc(w.feeds.all, func(other *feed) bool { return other == f })
	}
}

// start is called with the lock held.
func (fs *feeds) start(jid string, after uint64) *feed {
	ctx, stop := context.WithCancel(budget.With(context.Background(), &budget.Account{Passing: fs.limits.large}))
	f := &feed{jid: jid, born: time.Now(), stop: stop, wanted: make(chan struct{}, 1), from: after, tip: after, grown: make(chan struct{})}
	fs.all = append(fs.all, f)
	go func() {
		for e, err := range fs.log.Follow(ctx, ledger.Filter{JID: jid, After: after}) {
			fs.share.spendOnReading(len(e.Data))
			fs.add(f, noticeOf(e, fs.share), err)
			select {
			case <-f.wanted:
			case <-ctx.Done():
			}
			if fs.share.await(ctx) != nil {
				return
			}
		}
	}()
	return f
}

func (fs *feeds) add(f *feed, n *notice, err error) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	f.err = err
	if err == nil {
		f.recent, f.tip, f.size = append(f.recent, n), n.Seq, f.size+len(n.Data)+noticeSize
		f.trim()
	}
	// What was wanted until now has come.
	select {
	case <-f.wanted:
	default:
	}
	close(f.grown)
	f.grown = make(chan struct{})
}

// trim drops the oldest events that nobody needs, or that exceed the window. The newest may have any size.
func (f *feed) trim() {
	for f.size > feedTrail {
		needed := slices.ContainsFunc(f.watchers, func(w *watcher) bool { return f.from <= w.after && w.after < f.recent[0].Seq })
		if needed && (f.size <= feedWindow || len(f.recent) == 1) {
			return
		}
		oldest := f.recent[0]
		f.recent[0] = nil
		f.recent, f.from, f.size = f.recent[1:], oldest.Seq, f.size-len(oldest.Data)-noticeSize
	}
}
