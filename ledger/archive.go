package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"jobledger/internal/archive"
	"jobledger/internal/pause"
	"jobledger/internal/segment"
	"jobledger/internal/streams"
)

// Archive moves the events through a sequence from the stream into compressed
// segments. Readers do not notice. It also finishes any removal or earlier run
// that was cut short, which is all that it does for the sequence 0.
//
// A segment is stored and read back, then committed, and only then purged from
// the stream. So it may be stopped at any point, and any number may run at once.
func (l *Log) Archive(ctx context.Context, through uint64) error {
	if l.backup != nil {
		return errReadOnly
	}
	select {
	case l.archiving <- struct{}{}:
		defer func() { <-l.archiving }()
	case <-ctx.Done():
		return ctx.Err()
	}
	for run := (&archiving{Log: l}); ; {
		m, err := l.manifest(ctx)
		if err != nil {
			return err
		}
		run.base = m
		// A rival's sweep takes the objects that a run has not committed.
		err = run.all(ctx, through)
		if err == nil || !errors.Is(err, archive.ErrChanged) && !errors.Is(l.archive.Stands(ctx, run.base), archive.ErrChanged) {
			return classify(ctx, "archive", cmp.Or(err, run.damage))
		}
	}
}

// An archiving is one run, which builds on the manifest base.
type archiving struct {
	*Log
	base *archive.Manifest
	// damage is what kept a removal from being complete.
	damage error
	// removed is true once a removal has left old segments to sweep.
	removed bool
}

func (a *archiving) all(ctx context.Context, through uint64) error {
	if err := a.checkBoundary(ctx); err != nil {
		return err
	}
	for _, removals := range []string{"ledger.erase.*", "ledger.expire.*"} {
		last, err := a.last(ctx, removals)
		if err != nil {
			return err
		}
		through = max(through, last.seq())
	}
	if err := a.extend(ctx, through); err != nil {
		return err
	}
	if err := a.carryOut(ctx); err != nil {
		return err
	}
	if info, err := a.info(ctx); err != nil {
		return err
	} else if through := a.base.Through(); through > 0 && info.State.FirstSeq <= through {
		a.awaitAppends(ctx)
		if err := a.purge(ctx, through); err != nil {
			return err
		}
	}
	a.step("purged")
	if a.removed {
		return a.thoroughly(ctx, func() error { return a.store.Sweep(ctx, a.base) })
	}
	return a.store.Sweep(ctx, a.base)
}

// checkBoundary refuses a manifest that has lost segments, which a sweep would
// take for garbage.
func (a *archiving) checkBoundary(ctx context.Context) error {
	info, err := a.info(ctx)
	if err != nil || info.State.FirstSeq <= a.base.Through()+1 {
		return err
	}
	strays, err := a.store.Strays(ctx, a.base)
	if err != nil || len(strays) == 0 {
		return err
	}
	if err := a.archive.Stands(ctx, a.base); err != nil {
		return err
	}
	return fmt.Errorf("%w: %s not in the stream, and the manifest lists no segment for that", ErrDamaged, span(a.base.Through()+1, info.State.FirstSeq-1))
}

// extend adds segments until the archive reaches a sequence, or the log's end.
func (a *archiving) extend(ctx context.Context, through uint64) error {
	for a.base.Through() < through {
		var next segment.Segment
		pending := slices.Clone(a.base.Pending)
		for m, err := range a.walk(ctx, Filter{After: a.base.Through(), Through: through}, false) {
			if err != nil {
				return err
			}
			if r, ok := removalIn(m); ok {
				pending = append(pending, r)
			}
			if next.Add(m); next.Full() {
				break
			}
		}
		if next.First == 0 {
			return nil
		}
		stored, err := a.store.Put(ctx, &next)
		if err != nil {
			return err
		}
		a.step("stored")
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
		a.step("committed")
	}
	return err
}

// awaitAppends lets those appends finish that may have seen an older manifest.
// A purge frees their subjects, and they would miss a repeat or a removal.
//
// Those of other processes are given time. One that is held up for longer meets
// the id from [Log.nameBySubject], while JetStream remembers that.
func (l *Log) awaitAppends(ctx context.Context) {
	if streams.Shared(l.js) {
		pause.For(ctx, archive.Recent+streams.Attempt)
	}
	l.placing.Lock()
	defer l.placing.Unlock()
}

// purge empties the stream through a sequence. A stream that ends before that
// goes on after it, so that no sequence of the archive is given out again.
func (l *Log) purge(ctx context.Context, through uint64) error {
	return l.stream.Purge(ctx, jetstream.WithPurgeSequence(through+1))
}
