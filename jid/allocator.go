package jid

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"jobledger/internal/pause"
	"jobledger/internal/storage/streams"
)

// MaxCount is the most JIDs that one call to [Allocator.NextN] returns.
const MaxCount = 10_000

const (
	bucket = streams.JIDBucket
	stream = "KV_" + bucket
	key    = "last"

	maxAhead       = time.Minute
	clockSampleAge = 10 * time.Second
	patience       = 5 * time.Second
)

// ErrClockAhead reports that this host's clock is more than a minute ahead of
// JetStream's. JIDs from it would drag all later ones into the future.
var ErrClockAhead = errors.New("this host's clock is ahead of JetStream's")

// Options configure an [Allocator]. The zero value is ready to use.
type Options struct {
	// Replicas is the least replica count of the bucket.
	Replicas int
	// Now replaces [time.Now].
	Now func() time.Time
}

// An Allocator issues JIDs. It is safe for concurrent use, and any number may
// share one JetStream.
//
// One KV key holds the last JID issued, and the next is max(now, last+1µs),
// settled by compare-and-swap. So no JID is issued twice, and one that is
// requested after another was returned is greater, on any allocator and
// whatever the clocks do.
type Allocator struct {
	js  jetstream.JetStream
	kv  *streams.Bucket
	now func() time.Time

	mu       sync.Mutex
	waiting  *round // callers for whom no swap has been sent yet
	swapping bool

	swaps, retries atomic.Uint64

	// JetStream's clock read theirs at our instant ours. Only swaps use them.
	theirs, ours time.Time
	// revision is the last that a swap has read.
	revision uint64
}

// A round is the callers who share one swap. All arrived before it was sent,
// and nothing of its range is kept for later callers.
type round struct {
	count int
	done  chan struct{}
	first time.Time
	err   error
}

// Open returns an allocator on js, and creates its bucket if that is missing.
func Open(ctx context.Context, js jetstream.JetStream, opts Options) (*Allocator, error) {
	kv, err := streams.KeyValue(ctx, js, bucket, opts.Replicas)
	if err != nil {
		return nil, err
	}
	if opts.Now == nil {
		opts.Now = time.Now
	}
	return &Allocator{js: js, kv: kv, now: opts.Now}, nil
}

// Next returns a new JID. It fails with [ErrClockAhead] or when JetStream
// cannot be reached for five seconds.
func (a *Allocator) Next(ctx context.Context) (string, error) {
	jids, err := a.NextN(ctx, 1)
	if err != nil {
		return "", err
	}
	return jids[0], nil
}

// NextN returns n new JIDs in increasing order, for the price of one.
func (a *Allocator) NextN(ctx context.Context, n int) ([]string, error) {
	if n < 1 || n > MaxCount {
		return nil, fmt.Errorf("cannot allocate %d JIDs at once: ask for 1 to %d", n, MaxCount)
	}
	r, offset := a.join(n)
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-r.done:
	}
	if r.err != nil {
		return nil, fmt.Errorf("allocate a JID: %w", r.err)
	}
	jids := make([]string, n)
	for i := range jids {
		jids[i] = Format(r.first.Add(time.Duration(offset+i) * time.Microsecond))
	}
	return jids, nil
}

// Swaps returns how many swaps this allocator has won, and how many it has had to repeat.
func (a *Allocator) Swaps() (won, repeated uint64) { return a.swaps.Load(), a.retries.Load() }

// Raise makes every later JID greater than last, as a restored ledger needs.
func (a *Allocator) Raise(ctx context.Context, last string) error {
	floor, err := Parse(last)
	for err == nil {
		value, revision, failed := a.kv.Read(ctx, key)
		if issued, err := Parse(string(value)); failed != nil || err == nil && !issued.Before(floor) {
			return failed
		}
		if _, failed = a.kv.Update(ctx, key, []byte(Format(floor)), revision); !streams.Taken(failed) && !streams.InFlight(failed) {
			return failed
		}
	}
	return err
}

func (a *Allocator) join(n int) (r *round, offset int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.waiting == nil {
		a.waiting = &round{done: make(chan struct{})}
	}
	if !a.swapping {
		a.swapping = true
		go a.serve()
	}
	a.waiting.count += n
	return a.waiting, a.waiting.count - n
}

// serve settles one round after another, and ends when nobody waits.
func (a *Allocator) serve() {
	for {
		a.mu.Lock()
		r := a.waiting
		a.waiting, a.swapping = nil, r != nil
		a.mu.Unlock()
		if r == nil {
			return
		}
		r.first, r.err = a.reserve(r.count)
		close(r.done)
	}
}

// reserve swaps until it wins. A swap that timed out may have been applied, so
// its range is never handed out: the next attempt reads the key afresh.
func (a *Allocator) reserve(n int) (time.Time, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	for {
		first, err := streams.Once(ctx, a.js, func(ctx context.Context) (time.Time, error) { return a.swap(ctx, n) })
		var delay time.Duration
		switch {
		case err == nil:
			a.swaps.Add(1)
			return first, nil
		case streams.Taken(err):
		case streams.InFlight(err):
			delay, err = rand.N(time.Millisecond), errors.New("NATS does not settle another swap: check that a majority of its servers are up")
		case streams.Transient(err):
			// The time-out is not the caller's, so it must not match theirs.
			delay, err = 50*time.Millisecond, fmt.Errorf("NATS does not answer (%s): %s", err.Error(), streams.Advice(err))
		default:
			return first, err
		}
		if !pause.For(ctx, delay) {
			return first, err
		}
		a.retries.Add(1)
	}
}

// swap reads the key each time, though it could remember its own last write:
// an allocator that skipped the read would win every race and starve the rest.
func (a *Allocator) swap(ctx context.Context, n int) (time.Time, error) {
	first := a.now().UTC().Truncate(time.Microsecond)
	if err := a.checkClock(ctx, first); err != nil {
		return first, err
	}

	// The swap refuses an answer that is old, so the leader's own will do unless it has lost the key.
	kv := a.kv.KeyValue
	last, revision, err := read(ctx, kv)
	if !streams.Transient(err) && (err != nil || revision == 0 || revision < a.revision) {
		kv = a.kv
		last, revision, err = read(ctx, kv)
	}
	if err != nil {
		return first, err
	}
	a.revision = revision
	if !first.After(last) {
		first = last.Add(time.Microsecond)
	}
	_, err = compareAndSwap(kv, ctx, key, []byte(Format(first.Add(time.Duration(n-1)*time.Microsecond))), revision)
	return first, err
}

// compareAndSwap is a variable for faulty.go alone.
var compareAndSwap = jetstream.KeyValue.Update

// read returns the last JID and its revision, which is 0 if there is none.
func read(ctx context.Context, kv jetstream.KeyValue) (last time.Time, revision uint64, _ error) {
	entry, err := kv.Get(ctx, key)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return last, 0, nil
	} else if err != nil {
		return last, 0, err
	}
	if last, err = Parse(string(entry.Value())); err != nil {
		return last, 0, fmt.Errorf("key %s of bucket %s is damaged; put the last JID issued there: %w", key, bucket, err)
	}
	return last, entry.Revision(), nil
}

// checkClock carries a sample of JetStream's clock forward on the monotonic
// clock, and refuses only on a fresh sample.
func (a *Allocator) checkClock(ctx context.Context, now time.Time) error {
	if age := time.Since(a.ours); age < clockSampleAge && now.Sub(a.theirs.Add(age)) <= maxAhead {
		return nil
	}
	info, err := streams.Info(ctx, a.js, stream)
	if err != nil {
		return err
	}
	a.theirs, a.ours = info.TimeStamp, time.Now()
	if ahead := now.Sub(a.theirs); ahead > maxAhead {
		return fmt.Errorf("%w by %s: set the clocks right", ErrClockAhead, ahead.Round(time.Second))
	}
	return nil
}
