package eventlog

import (
	"context"
	"fmt"
	"slices"
	"time"

	"jobledger/internal/errs"
	"jobledger/internal/pause"
	"jobledger/internal/storage/archive"
	"jobledger/internal/storage/format"
	"jobledger/internal/storage/streams"
)

func (a *archiving) sweep(ctx context.Context) error {
	orphans, err := a.store.Orphans(ctx, a.base)
	if err != nil || !a.base.Exists() {
		return err
	}
	if a.orphans == nil {
		a.orphans = orphans
	}
	if !slices.ContainsFunc(orphans, func(s string) bool { return slices.Contains(a.orphans, s) }) {
		return nil
	}
	fenced, err := a.store.Fence(ctx, a.base)
	if err != nil {
		return err
	}
	a.base = fenced
	return a.store.Sweep(ctx, orphans)
}

// checkBoundary refuses a manifest that has lost segments, which a sweep would
// take for garbage.
func (a *archiving) checkBoundary(ctx context.Context) error {
	info, err := a.info(ctx)
	if err != nil || info.State.FirstSeq <= a.base.Through()+1 {
		return err
	}
	orphans, err := a.store.Orphans(ctx, a.base)
	if err != nil || len(orphans) == 0 {
		return err
	}
	if err := a.archive.CheckCurrent(ctx, a.base); err != nil {
		return err
	}
	return fmt.Errorf("%w: %s not in the stream, and the manifest lists no segment for that: run ledger repair", errs.ErrDamaged, span(a.base.Through()+1, info.State.FirstSeq-1))
}

// putCopy stores a segment, if what its bytes give back has some hashes.
func (l *Log) putCopy(ctx context.Context, s *format.Segment, leaves [][32]byte) (archive.Segment, *format.Segment, error) {
	stored, entries, err := l.store.Put(ctx, s)
	if err == nil && !slices.Equal(entries.Leaves(), leaves) {
		err = fmt.Errorf("%s does not give back the events that it was made of", stored)
	}
	return stored, entries, err
}

// awaitAppends lets those appends finish that may have seen an older manifest.
// A purge frees their subjects, and they would miss a repeat or a removal.
//
// Those of other processes are given time. One that is held up for longer meets
// the id from [Log.address], while JetStream remembers that.
func (l *Log) awaitAppends(ctx context.Context) {
	l.awaitOthers(ctx)
	l.appending.Lock()
	defer l.appending.Unlock()
}

func (l *Log) awaitOthers(ctx context.Context) {
	if streams.Shared(l.js) {
		pause.For(ctx, archive.Recent+streams.Attempt)
	}
}

// purgeInSteps lets writes in between, since NATS stores nothing during a purge.
func (l *Log) purgeInSteps(ctx context.Context, first, through uint64) error {
	const step, mostSteps = 2048, 500
	for seq := first + step; seq < through && through-first < step*mostSteps; seq += step {
		began := time.Now()
		if err := l.stream.PurgeThrough(ctx, seq); err != nil {
			return err
		}
		pause.For(ctx, time.Since(began))
	}
	return l.stream.PurgeThrough(ctx, through)
}
