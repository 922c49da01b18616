package streams

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"jobledger/internal/pause"

	"github.com/nats-io/nats.go/jetstream"
)

// Update replaces a revision of a key. Its refusal is [Taken] only if that revision is
// indeed not the last: a leader refuses too if it cannot read the key.
func (b *Bucket) Update(ctx context.Context, key string, value []byte, revision uint64) (uint64, error) {
	next, refusal := b.KeyValue.Update(ctx, key, value, revision)
	if !Taken(refusal) {
		return next, explainFull(refusal)
	}
	switch now, err := b.Get(ctx, key); {
	case errors.Is(err, jetstream.ErrKeyNotFound) && revision == 0 && !b.Stream.Replicated():
		if err := b.dropUnreadable(ctx); err != nil {
			return 0, err
		}
		return b.KeyValue.Update(ctx, key, value, revision)
	case err != nil || now.Revision() != revision:
		return 0, refusal
	}
	b.Stream.suspectLeader(ctx)
	return 0, fmt.Errorf("the leader of bucket %s has lost a key: %w", b.Bucket(), ErrNoMajority)
}

// Swap is [Bucket.Update] until that is settled. If it has not won, the caller reads
// again: what came first may be an earlier attempt of this very write.
func (b *Bucket) Swap(ctx context.Context, key string, value []byte, revision uint64) (won bool, _ error) {
	update := func(ctx context.Context) (uint64, error) { return b.Update(ctx, key, value, revision) }
	_, err := pause.Retry(ctx, InFlight, func() (uint64, error) { return Ask(ctx, b.Stream.js, update) })
	if Taken(err) {
		return false, nil
	}
	return err == nil, err
}

// Put sets a key whatever it holds, and outlasts a change of leader.
func (b *Bucket) Put(ctx context.Context, key string, value []byte) (uint64, error) {
	return Ask(ctx, b.Stream.js, func(ctx context.Context) (uint64, error) { return b.KeyValue.Put(ctx, key, value) })
}

// dropUnreadable writes all keys again, and purges what came before. NATS cannot
// remove a damaged message by itself, and until it is gone refuses its key.
func (b *Bucket) dropUnreadable(ctx context.Context) error {
	info, err := b.Stream.State(ctx)
	if err != nil {
		return err
	}
	if err := b.rewrite(ctx, func(jetstream.KeyValueEntry) (bool, error) { return true, nil }); err != nil {
		return err
	}
	return b.Stream.Purge(ctx, jetstream.WithPurgeSequence(info.State.LastSeq+1))
}

// rewrite writes the values of some keys again, unless another write comes first.
func (b *Bucket) rewrite(ctx context.Context, chosen func(jetstream.KeyValueEntry) (bool, error)) error {
	all, err := b.All(ctx)
	if err != nil {
		return err
	}
	for _, e := range all {
		due, err := chosen(e)
		if due {
			_, err = b.Update(ctx, e.Key(), e.Value(), e.Revision())
		}
		if err != nil && !Taken(err) && !InFlight(err) {
			return err
		}
	}
	return nil
}

// Part returns the bucket's stream, which is healed by writing a value again. That is not
// done where a replica still lists the old one and cannot read it: NATS would stop that replica.
func (b *Bucket) Part() Part {
	return Part{Stream: b.Stream, Sound: soundValue, InUse: b.inUse, Heal: func(ctx context.Context, flaws []Flaw) error {
		readable, err := b.readable(ctx, ">")
		if err != nil {
			return err
		}
		return b.rewrite(ctx, func(e jetstream.KeyValueEntry) (bool, error) {
			if flawed := slices.ContainsFunc(flaws, func(f Flaw) bool { return f.Sequence == e.Revision() }); !flawed || readable {
				return flawed, nil
			}
			return b.readable(ctx, b.prefix()+e.Key())
		})
	}}
}

// inUse returns the flaws in the last value of a key.
func (b *Bucket) inUse(ctx context.Context, flaws []Flaw) ([]Flaw, error) {
	err := b.refresh(ctx)
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.DeleteFunc(flaws, func(f Flaw) bool {
		last := b.latest[f.Subject]
		return last != nil && last.Sequence > f.Sequence
	}), err
}

// readable reports whether each replica can read all that it lists under a filter.
func (b *Bucket) readable(ctx context.Context, filter string) (bool, error) {
	poll, _, err := b.Stream.pollAll(ctx, Selection{Filter: filter})
	return err == nil && !slices.ContainsFunc(poll.consumers, (*replicaConsumer).short), err
}
