// Package notify tells receivers what breaks, with one message for each cause.
//
// Each receiver has a watcher (watcher.go), which reads the log from its own cursor, asks the views what
// the events mean, gathers that into waves, and puts a message for each wave into an outbox. All that it
// knows is one value in a bucket (memory.go). So the cursor passes an event in the very write that keeps
// its message, and no message is sent before that write. On a cluster, a lease says which server watches.
package notify

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"jobledger/internal/api"
	"jobledger/internal/pause"
	"jobledger/internal/storage/eventlog"
	"jobledger/internal/storage/streams"
	"jobledger/ledger"
	"jobledger/projections"
)

const bucketName = "LEDGER_NOTIFY"

// Parts are what a notifier works with.
type Parts struct {
	Receivers []Receiver
	Log       *ledger.Log
	Storage   *eventlog.Log
	Views     *projections.Store
	// Status returns the ledger's latest, for its damage.
	Status func() api.Status
	// SilentAfter is how long a minion may give no answer before it is silent.
	SilentAfter time.Duration
	// PageURL is where people reach the page, or empty if they cannot.
	PageURL string
	// Holder tells this server from the others on its NATS, also after a restart. It is empty if there can be none.
	Holder string
	Logger *slog.Logger
}

// A Notifier serves the receivers of one server.
type Notifier struct {
	Parts
	bucket   *streams.Bucket // nil if the ledger has never had a receiver
	watchers []*watcher
}

// Open sets the cursor of each new receiver to the end of the log. Call it before writes are taken.
func Open(ctx context.Context, p Parts) (*Notifier, error) {
	n := &Notifier{Parts: p}
	exists, err := p.Storage.HasBucket(ctx, bucketName)
	if err != nil || !exists && len(p.Receivers) == 0 {
		return n, err
	}
	if n.bucket, err = p.Storage.Bucket(ctx, bucketName); err != nil {
		return nil, err
	}
	for _, r := range p.Receivers {
		w := &watcher{Notifier: n, Receiver: r, logger: p.Logger.With("receiver", r.Name)}
		n.watchers = append(n.watchers, w)
		// A server must start on a full disk too. The watcher tries again.
		if err := w.load(ctx); err != nil {
			w.warn(err)
		}
	}
	return n, nil
}

// Streams returns those that the background check should read.
func (n *Notifier) Streams() []streams.Part {
	if n.bucket == nil {
		return nil
	}
	return []streams.Part{n.bucket.Part()}
}

// Run sends notifications until ctx ends.
func (n *Notifier) Run(ctx context.Context) {
	var all sync.WaitGroup
	for _, w := range n.watchers {
		all.Go(func() { w.run(ctx) })
	}
	if n.bucket != nil {
		all.Go(func() { n.forgetRemoved(ctx, time.Hour) })
	}
	all.Wait()
}

// List says how each receiver stands. It asks nobody, so it answers in an outage too.
func (n *Notifier) List() []api.Receiver { return api.List(n.watchers, (*watcher).describe) }

// Test sends a sample to a receiver, ahead of its backlog.
func (n *Notifier) Test(ctx context.Context, name string) (api.TestDelivery, error) {
	i := slices.IndexFunc(n.Receivers, func(r Receiver) bool { return r.Name == name })
	if len(n.Receivers) == 0 {
		return api.TestDelivery{}, fmt.Errorf("receiver %.100q: %w; receivers need a running ledger serve, with notify in its --config", name, ledger.ErrNotFound)
	} else if i < 0 {
		names := api.List(n.Receivers, func(r Receiver) string { return r.Name })
		return api.TestDelivery{}, fmt.Errorf("receiver %.100q: %w; there are %s", name, ledger.ErrNotFound, strings.Join(names, ", "))
	}
	began := time.Now()
	a := n.Receivers[i].send(ctx, sample(began, n.PageURL))
	return api.TestDelivery{
		Name: name, Delivered: a.failure == "", Status: a.status, Answer: a.body, Error: a.failure, Millis: float64(time.Since(began).Microseconds()) / 1000,
	}, nil
}

// forgetRemoved deletes what is kept for a receiver that this server lacks, once no other has touched it for a while.
// One that is added again after that is new, and is not told all that happened meanwhile.
func (n *Notifier) forgetRemoved(ctx context.Context, idle time.Duration) {
	var before map[string]uint64
	for wait := time.Duration(0); pause.For(ctx, wait); wait = idle {
		entries, err := n.bucket.All(ctx)
		if err != nil {
			continue
		}
		latest := map[string]uint64{}
		for _, e := range entries {
			_, name, _ := strings.Cut(e.Key(), ".")
			latest[name] = e.Revision()
		}
		for _, e := range entries {
			name, ok := strings.CutPrefix(e.Key(), memoryKey)
			if !ok || string(e.Value()) == forgotten || before[name] != latest[name] || slices.ContainsFunc(n.Receivers, func(r Receiver) bool { return r.Name == name }) {
				continue
			}
			if won, _ := n.bucket.Swap(ctx, e.Key(), []byte(forgotten), e.Revision()); won { // or else next time
				n.Logger.Info("forgot a receiver that no server has any more", "receiver", name)
			}
		}
		before = latest
	}
}
