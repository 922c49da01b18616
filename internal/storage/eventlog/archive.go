package eventlog

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v6"

	"jobledger/internal/pause"
	"jobledger/internal/storage/archive"
	"jobledger/internal/storage/format"
	"jobledger/internal/storage/streams"
)

// Archive moves the events through a sequence from the stream into compressed
// segments. Readers do not notice. It also finishes any removal or earlier run
// that was cut short, which is all that it does for the sequence 0.
//
// A segment is stored, read back and held against the tree, then committed, and only then
// purged from the stream. So it may be stopped at any point, and any number may run at once.
func (l *Log) Archive(ctx context.Context, through uint64) error {
	if err := l.Writable(); err != nil {
		return err
	}
	head, err := l.Head(ctx)
	if err != nil {
		return err
	}
	through = min(through, head)
	for _, removals := range []string{"ledger.erase.*", "ledger.expire.*"} {
		last, err := l.last(ctx, removals)
		if err != nil {
			return err
		}
		through = max(through, seqOf(last))
	}
	a := &archiving{Log: l, through: through}
	return a.run(ctx, a.all)
}

// A Tree fails unless it has the hashes of the events from a sequence on.
type Tree = func(ctx context.Context, first uint64, leaves [][32]byte) error

// CheckAgainst has a tree vouch for every event that is archived. It must come before any other use of the log.
func (l *Log) CheckAgainst(tree Tree) { l.tree = tree }

// An archiving is one run, which builds on the manifest base.
//
// Its goal is set at the start, and what a rival does counts towards it. So it ends,
// though it may lose every race.
type archiving struct {
	*Log
	through uint64
	// flawed, if set, chooses the objects that are to be stored anew.
	flawed func(streams.ObjectRef) bool

	base *archive.Manifest
	// orphans are what was left to sweep when all else was first found done.
	orphans  []string
	extended bool
}

// withArchiveLock lets one change of the archive run at a time in this process.
func (l *Log) withArchiveLock(ctx context.Context, change func() error) error {
	if err := l.archiving.Acquire(ctx, 1); err != nil {
		return err
	}
	defer l.archiving.Release(1)
	return change()
}

// run does a task under that lock, and again from the new manifest whenever a rival has overtaken it.
func (a *archiving) run(ctx context.Context, task func(context.Context) error) error {
	return a.withArchiveLock(ctx, func() error { return a.persist(ctx, task) })
}

func (a *archiving) persist(ctx context.Context, task func(context.Context) error) (err error) {
	// Rivals who all began again at once could keep spoiling each other's work.
	rests := &backoff.ExponentialBackOff{InitialInterval: 5 * time.Millisecond, RandomizationFactor: 1, Multiplier: 2, MaxInterval: patience / 2}
	for first := true; ; {
		if a.base, err = a.manifest(ctx); err != nil {
			return err
		} else if first {
			a.through, first = max(a.through, a.base.Through()), false
		}
		err = task(ctx)
		if !a.overtaken(ctx, err) {
			return classify(ctx, "archive", err)
		}
		if !pause.For(ctx, rests.NextBackOff()) {
			return ctx.Err()
		}
	}
}

// overtaken reports whether a rival may be why a run has failed. Its sweep takes the objects that the run has not committed.
func (a *archiving) overtaken(ctx context.Context, err error) bool {
	return errors.Is(err, archive.ErrChanged) || err != nil && a.base != nil && errors.Is(a.archive.CheckCurrent(ctx, a.base), archive.ErrChanged)
}

func (a *archiving) all(ctx context.Context) error {
	if err := a.checkBoundary(ctx); err != nil {
		return err
	}
	if err := a.extend(ctx, a.through); err != nil {
		return err
	}
	info, err := a.info(ctx)
	if err != nil {
		return err
	}
	// Once the stream is purged through the goal, a pending removal is a rival's business.
	purged := info.State.FirstSeq > a.through
	if len(a.base.Pending) > 0 && (!purged || a.base.Pending[0].Seq <= a.through) {
		if err := a.applyRemovals(ctx); err != nil {
			return err
		}
	}
	if err := a.renew(ctx); err != nil {
		return err
	}
	// The leader may have lost the start of the stream, where the others have not.
	if through := a.base.Through(); len(a.base.Pending) == 0 && through > 0 && (info.State.FirstSeq <= through || a.extended) {
		a.awaitAppends(ctx)
		if err := a.purgeInSteps(ctx, info.State.FirstSeq, through); err != nil {
			return err
		}
	}
	a.OnStep("purged")
	return a.sweep(ctx)
}

// renew stores the flawed objects anew.
func (a *archiving) renew(ctx context.Context) error {
	if a.flawed == nil {
		return nil
	}
	segments, changed := slices.Clone(a.base.Segments), a.flawed(a.base.Object())
	for i, s := range segments {
		if !a.flawed(s.Object) && !a.flawed(s.Index) {
			continue
		}
		stored, err := a.archive.Stored(ctx, a.base, s)
		if err == nil {
			segments[i], _, err = a.store.Install(ctx, s, stored)
		}
		if err != nil {
			return err
		}
		changed = true
	}
	if !changed {
		return nil
	}
	return a.commit(ctx, segments, a.base.Pending)
}

// extend adds segments until the archive reaches a sequence, or the log's end.
func (a *archiving) extend(ctx context.Context, through uint64) error {
	for a.base.Through() < through {
		var next format.Segment
		var leaves [][32]byte
		pending := slices.Clone(a.base.Pending)
		for m, err := range a.walk(ctx, Filter{After: a.base.Through(), Through: through}, false) {
			if err != nil {
				return err
			}
			if r, ok := removalIn(m); ok {
				pending = append(pending, r)
			}
			next.Add(m)
			leaves = append(leaves, m.Hash())
			if next.Full() {
				break
			}
		}
		if next.First == 0 {
			return nil
		}
		if a.tree != nil {
			if err := a.tree(ctx, next.First, leaves); err != nil {
				return err
			}
		}
		stored, entries, err := a.putCopy(ctx, &next, leaves)
		if err != nil {
			return err
		}
		dangling, err := a.danglingIn(ctx, stored, entries)
		if err != nil {
			return err
		}
		stored, a.extended = stored.WithDangling(dangling), true
		a.OnStep("stored")
		if err := a.commit(ctx, append(slices.Clip(a.base.Segments), stored), pending); err != nil {
			return err
		}
	}
	return nil
}

func (a *archiving) commit(ctx context.Context, segments []archive.Segment, pending []archive.Removal) error {
	next, err := a.store.Commit(ctx, a.base, segments, pending)
	if err == nil {
		a.base = next
		a.OnStep("committed")
	}
	return err
}
