package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"jobledger/internal/archive"
	"jobledger/internal/objects"
	"jobledger/internal/pause"
	"jobledger/internal/segment"
	"jobledger/internal/streams"
)

// Archive moves the events through a sequence from the stream into compressed
// segments. Readers do not notice. It also finishes any removal or earlier run
// that was cut short, which is all that it does for the sequence 0.
//
// A segment is stored, read back and held against the tree, then committed, and only then
// purged from the stream. So it may be stopped at any point, and any number may run at once.
func (l *Log) Archive(ctx context.Context, through uint64) error {
	if l.backup != nil {
		return errReadOnly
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
		through = max(through, last.seq())
	}
	return l.archiveWith(ctx, &archiving{Log: l, through: through})
}

// A Tree fails unless it has the hashes of the events from a sequence on.
type Tree = func(ctx context.Context, first uint64, leaves [][32]byte) error

// Trust has a tree vouch for every event that is archived. It must come before any other use of the log.
func (l insider) Trust(tree Tree) { l.tree = tree }

// An archiving is one run, which builds on the manifest base.
//
// Its goal is set at the start, and what a rival does counts towards it. So it ends,
// though it may lose every race.
type archiving struct {
	*Log
	through uint64
	// flawed, if set, chooses the objects that are to be stored anew.
	flawed func(objects.Ref) bool

	base *archive.Manifest
	// strays are what was left to sweep when all else was first found done.
	strays   []string
	extended bool
	// damage is what kept a removal from being complete.
	damage error
}

// alone lets one change of the archive run at a time in this process.
func (l *Log) alone(ctx context.Context, change func() error) error {
	select {
	case l.archiving <- struct{}{}:
		defer func() { <-l.archiving }()
		return change()
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l *Log) archiveWith(ctx context.Context, run *archiving) error {
	return l.alone(ctx, func() error { return run.persist(ctx) })
}

func (a *archiving) persist(ctx context.Context) (err error) {
	for first, rest := true, 10*time.Millisecond; ; rest = min(2*rest, patience) {
		if a.base, err = a.manifest(ctx); err != nil {
			return err
		} else if first {
			a.through, first = max(a.through, a.base.Through()), false
		}
		// A rival's sweep takes the objects that a run has not committed.
		err = a.all(ctx)
		if err == nil || !errors.Is(err, archive.ErrChanged) && !errors.Is(a.archive.Stands(ctx, a.base), archive.ErrChanged) {
			return classify(ctx, "archive", cmp.Or(err, a.damage))
		}
		// Rivals who all began again at once could keep spoiling each other's work.
		if !pause.For(ctx, rand.N(rest)) {
			return ctx.Err()
		}
	}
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
		if err := a.carryOut(ctx); err != nil {
			return err
		}
	}
	if err := a.renew(ctx); err != nil {
		return err
	}
	// The leader may have lost the start of the stream, where the others have not.
	if through := a.base.Through(); len(a.base.Pending) == 0 && through > 0 && (info.State.FirstSeq <= through || a.extended) {
		a.awaitAppends(ctx)
		if err := a.purge(ctx, through); err != nil {
			return err
		}
	}
	a.step("purged")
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

func (a *archiving) sweep(ctx context.Context) error {
	strays, err := a.store.Strays(ctx, a.base)
	if err != nil || !a.base.Exists() {
		return err
	}
	if a.strays == nil {
		a.strays = strays
	}
	if !slices.ContainsFunc(strays, func(s string) bool { return slices.Contains(a.strays, s) }) {
		return nil
	}
	fenced, err := a.store.Fence(ctx, a.base)
	if err != nil {
		return err
	}
	a.base = fenced
	return a.store.Sweep(ctx, strays)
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
	return fmt.Errorf("%w: %s not in the stream, and the manifest lists no segment for that: run ledger repair", ErrDamaged, span(a.base.Through()+1, info.State.FirstSeq-1))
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
		stored, entries, err := a.put(ctx, &next)
		if err != nil {
			return err
		}
		hollow, err := a.hollowIn(ctx, stored, entries)
		if err != nil {
			return err
		}
		stored, a.extended = stored.WithHollow(hollow), true
		a.step("stored")
		if err := a.commit(ctx, append(slices.Clip(a.base.Segments), stored), pending); err != nil {
			return err
		}
	}
	return nil
}

// put stores a segment, if what its bytes give back is what the tree has.
func (a *archiving) put(ctx context.Context, s *segment.Segment) (archive.Segment, *segment.Segment, error) {
	leaves := s.Leaves()
	if a.tree != nil {
		if err := a.tree(ctx, s.First, leaves); err != nil {
			return archive.Segment{}, nil, err
		}
	}
	stored, entries, err := a.store.Put(ctx, s)
	if err == nil && !slices.Equal(entries.Leaves(), leaves) {
		err = fmt.Errorf("%s does not give back the events that it was made of", stored)
	}
	return stored, entries, err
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
	_, err := streams.Ask(ctx, l.js, func(ctx context.Context) (any, error) {
		return nil, l.stream.Purge(ctx, jetstream.WithPurgeSequence(through+1))
	})
	return err
}
