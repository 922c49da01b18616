package eventlog

import (
	"context"
	"errors"
	"slices"
	"time"

	"jobledger/internal/errs"
	"jobledger/internal/pause"
	"jobledger/internal/storage/archive"
	"jobledger/internal/storage/format"
)

const (
	// mergedAtOnce small segments wait for each other, so that no event is rewritten more than a few times.
	mergedAtOnce = 8
	// longestHold ends the hold of a backup that has failed.
	longestHold = 6 * time.Hour
)

// Merge joins small segments, and rewrites those of format 1, resting for as long as it works. Each
// step is one commit, so it may be stopped at any point. It gives way to all else that changes the
// archive, and to backups.
func (l *Log) Merge(ctx context.Context) error {
	for from := uint64(1); firstToMerge(l.store.Known().From(from)) >= 0; {
		began := time.Now()
		a := &archiving{Log: l}
		err := l.withArchiveLock(ctx, func() (err error) {
			from, err = a.merge(ctx, from)
			return err
		})
		if a.overtaken(ctx, err) {
			return nil
		} else if err != nil || from == 0 {
			return classify(ctx, "merge segments", err)
		}
		pause.For(ctx, time.Since(began))
	}
	return nil
}

// holdMerges keeps a long task from starting again each time that a merge replaces a segment.
func (l *Log) holdMerges(ctx context.Context) {
	_ = l.store.HoldMerges(ctx, time.Now().Add(longestHold)) // without it, the task may only have to be repeated
}

// firstToMerge returns the index of the first segment that should be rewritten, with what follows it, or -1.
func firstToMerge(segments []archive.Segment) int {
	for i, s := range segments {
		n, fill := 1, s.Fill
		for ; i+n < len(segments) && fill+segments[i+n].Fill < format.FullFill && s.Fill > 0; n++ {
			fill += segments[i+n].Fill
		}
		// Only those at the end can get more neighbours.
		if s.Fill == 0 || n > 1 && i+n < len(segments) || n >= mergedAtOnce && 2*s.Fill <= fill {
			return i
		}
	}
	return -1
}

// merge makes one segment, of events from a sequence on. It returns where to go on, or 0 to stop.
func (a *archiving) merge(ctx context.Context, from uint64) (_ uint64, err error) {
	if a.base, err = a.manifest(ctx); err != nil {
		return 0, err
	}
	held, err := a.store.MergesHeld(ctx)
	rest := a.base.From(from)
	first := firstToMerge(rest)
	if left := time.Until(held); err != nil || first < 0 || len(a.base.Pending) > 0 || left > 0 && left < 2*longestHold {
		return 0, err
	} else if err := a.checkBoundary(ctx); err != nil {
		return 0, err
	}
	before, rest := a.base.Segments[:len(a.base.Segments)-len(rest)+first], rest[first:]

	next := &format.Segment{First: rest[0].First}
	var leaves [][32]byte
	var dangling []uint64
	n := 0
	for ; n == 0 || n < len(rest) && next.Fill()+rest[n].Fill < format.FullFill && next.CanReach(rest[n].Last); n++ {
		old, err := a.archive.Load(ctx, a.base, rest[n])
		if errors.Is(err, errs.ErrMissingOrAltered) {
			a.noteDamage(err)
			break // it stays as it is, for a repair
		} else if err != nil {
			return 0, err
		}
		for m := range old.All() {
			next.Add(m)
			leaves = append(leaves, m.Hash())
		}
		dangling = append(dangling, rest[n].Dangling...)
	}
	if n == 0 || n == 1 && rest[0].Fill > 0 {
		return rest[0].Last + 1, nil
	}
	merged, _, err := a.putCopy(ctx, next, leaves)
	if err != nil {
		return 0, err
	}
	a.OnStep("stored")
	if err := a.commit(ctx, slices.Concat(before, []archive.Segment{merged.WithDangling(dangling)}, rest[n:]), nil); err != nil {
		return 0, err
	}
	return merged.First, a.sweep(ctx)
}
