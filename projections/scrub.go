package projections

import (
	"context"
	"fmt"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"jobledger/internal/pause"
	"jobledger/ledger"
)

// The fences are two empty rows around all others. Pebble rewrites only the files
// that overlap one from above, and moves the rest as they are, deleted keys included.
const lowFence, highFence = "\x00", "\xff\xff"

func isFence(key []byte) bool { return string(key) == lowFence || string(key) == highFence }

// Scrub rewrites the store's files, so that deleted rows are in none of them. It
// waits for the reads that began before the last removal, and costs as much as the
// store is large.
func (s *Store) Scrub(ctx context.Context) error {
	if err := s.Sync(ctx); err != nil {
		return err
	}
	r, _ := s.current()
	p, _ := r.find(scope{whole: true})
	folded, err := p.beginScrub()
	if err != nil {
		return err
	}
	defer r.queries.Done()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.ctx, cancel)()
	for r.readsBefore(folded.Removals) {
		if !pause.For(ctx, 10*time.Millisecond) {
			return ctx.Err()
		}
	}
	if err := r.db.rewrite(ctx); err != nil {
		return err
	}
	return p.endScrub(folded.Erasures)
}

var errScrubStopped = fmt.Errorf("%w: the views have stopped", ledger.ErrUnavailable)

// beginScrub commits what is folded, and returns how far that is. Counting as a
// query keeps the database open.
func (p *pass) beginScrub() (Status, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ended.Err() != nil || !p.verified {
		return Status{}, errScrubStopped
	}
	if err := p.commit(); err != nil {
		p.stop(err)
		return Status{}, err
	}
	p.queries.Add(1)
	return p.at.Status, nil
}

// endScrub notes the scrub in the checkpoint. If a crash loses that, it is repeated.
func (p *pass) endScrub(erasures uint64) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ended.Err() != nil || !p.verified {
		return errScrubStopped
	}
	p.at.Scrubbed = max(p.at.Scrubbed, erasures)
	err := p.save()
	if err != nil {
		p.stop(err)
	}
	return err
}

// readsBefore reports whether a snapshot is open that has seen fewer removals. Pebble
// would copy the rows that it sees into the new files.
func (r *runner) readsBefore(removals uint64) bool {
	for _, seen := range r.snapshots.Range {
		if seen.(Status).Removals < removals {
			return true
		}
	}
	return false
}

// rewrite passes every row through a compaction.
func (d *database) rewrite(ctx context.Context) error {
	// The fences need a file of their own, above the others.
	if err := d.flush(ctx); err != nil {
		return err
	}
	for _, fence := range []string{lowFence, highFence} {
		if err := d.Set([]byte(fence), nil, pebble.NoSync); err != nil {
			return err
		}
	}
	if err := d.Compact(ctx, []byte(lowFence), []byte(highFence), false); err != nil {
		return err
	}
	return d.renewManifest(ctx)
}

// renewManifest gets rid of the first and last keys of deleted files. Pebble keeps two
// manifests, and begins one only after enough changes, which these flushes supply.
func (d *database) renewManifest(ctx context.Context) error {
	for renewed := d.manifests.Load() + 2; d.manifests.Load() < renewed; {
		// Beyond the fence it overlaps no file, so none is rewritten for it.
		if err := d.Delete([]byte(highFence+"."), pebble.NoSync); err != nil {
			return err
		} else if err := d.flush(ctx); err != nil {
			return err
		}
	}
	return nil
}
