package projections

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"jobledger/internal/storage/rows/rowkey"
	"jobledger/ledger"
)

// errStale ends a runner whose database must be thrown away.
var errStale = errors.New("the views must be rebuilt")

const (
	// storeVersion changes when the layout or the decoding of events does.
	storeVersion = 3
	commitBytes  = 1 << 20
	// Views have names, so the empty name is free for the store's own rows.
	storeRows     = ""
	checkpointKey = "checkpoint"
)

// A checkpoint says what the rows are a fold of. It is committed with them.
type checkpoint struct {
	Versions string
	Status
	// Mark identifies the event at Position. JetStream reuses sequences after
	// it has lost the end of a stream, so the position alone proves nothing.
	Mark     [32]byte
	Calendar calendar
}

func versionsOf(views []View) string {
	var b strings.Builder
	fmt.Fprint(&b, storeVersion)
	for _, v := range views {
		fmt.Fprintf(&b, " %s/%d", v.Name, v.Version)
	}
	return b.String()
}

// A runner folds the log into one opening of the database, until it is stopped
// or fails.
type runner struct {
	log     *ledger.Log
	views   []View
	logger  *slog.Logger
	through *uint64
	ctx     context.Context
	stop    context.CancelCauseFunc

	db      *database
	queries sync.WaitGroup
	// snapshots has each one that is open, with the removals that it has seen.
	snapshots sync.Map
	// progress copies at.Status, for those who must not wait for a long fold.
	progress atomic.Pointer[Status]

	mu       sync.Mutex
	batch    *pebble.Batch // with the drafts, what is folded but not committed
	rows     []*Rows       // of each view, and last the store's own
	at       checkpoint    // including the batch
	verified bool          // the log still holds the event at the position
	moved    chan struct{} // closed when at or verified change; nil if nobody waits
}

func (s *Store) newRunner(ctx context.Context) (*runner, error) {
	r := &runner{log: s.log, views: s.views, logger: s.logger, through: s.through}
	r.ctx, r.stop = context.WithCancelCause(ctx)
	var err error
	r.db, err = openDatabase(s.database(), s.logger, func(err error) { r.stop(fmt.Errorf("%w: %w", errStale, err)) })
	if err != nil {
		r.stop(nil)
		return nil, err
	}
	for _, view := range append(slices.Clip(s.views), View{Name: storeRows}) {
		r.rows = append(r.rows, &Rows{prefix: rowkey.Part(view.Name), draft: &draft{cells: map[string]*cell{}}})
	}
	r.begin()
	r.at.Versions = versionsOf(s.views)
	rows := r.own()
	rows.Get(checkpointKey, &r.at)
	if rows.err != nil {
		r.stop(rows.err)
	} else if r.at.Versions != versionsOf(s.views) {
		r.stop(fmt.Errorf("%w: they are of another version", errStale))
	}
	r.verified = r.at.Position == 0
	r.progress.Store(new(r.at.Status))
	return r, nil
}

func (r *runner) own() *Rows { return r.rows[len(r.views)] }

// begin starts a batch.
func (r *runner) begin() {
	r.batch = r.db.NewIndexedBatch()
	for _, rows := range r.rows {
		rows.from, rows.to = r.batch, r.batch
	}
}

// unsaved returns about how many bytes a commit would write.
func (r *runner) unsaved() (n int) {
	for _, rows := range r.rows {
		n += rows.draft.unwritten
	}
	if r.batch.Empty() {
		return n
	}
	return n + r.batch.Len()
}

// run folds until the runner stops, closes the database, and returns why.
func (r *runner) run() error {
	if err := r.follow(); err != nil {
		r.stop(err)
	}
	<-r.ctx.Done()

	r.mu.Lock()
	cause := context.Cause(r.ctx)
	keep := !errors.Is(cause, errStale) && r.commit() == nil
	r.mu.Unlock()
	r.queries.Wait()
	if keep {
		ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
		_ = r.db.flush(ctx) // it only saves the next start some folding
		cancel()
	}
	if err := r.db.close(); err != nil {
		r.logger.Warn("close the view store", "error", err)
	}
	return cause
}

// follow returns nil only in a store of the past.
func (r *runner) follow() error {
	// Starting one event early yields the marked one first.
	filter := ledger.Filter{After: max(r.status().Position, 1) - 1}
	if r.through != nil {
		filter.Through = *r.through
		if filter.Through == 0 {
			return nil
		}
	}
	for e, err := range r.log.Follow(r.ctx, filter) {
		if err == nil {
			err = r.fold(e)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *runner) fold(e ledger.Event) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.moved != nil {
		close(r.moved)
		r.moved = nil
	}
	if !r.verified {
		if e.Seq != r.at.Position || e.Hash != r.at.Mark {
			return diverged("event %d is gone or is another", r.at.Position)
		}
		r.verified = true
		return nil
	}

	redated, err := r.at.Calendar.date(e)
	if err != nil {
		return err
	} else if redated.Equal(e.Recorded) {
		redated = time.Time{}
	}
	if e.Unreadable != "" && !e.Lost {
		r.at.SetAside++
		r.logger.Warn("event set aside", "seq", e.Seq, "subject", e.Subject, "reason", e.Unreadable)
	}
	rows := r.own()
	e = r.admit(rows, e)
	for i, view := range r.views {
		if rows.err == nil && (e.Kind != "" || view.AllEvents) {
			rows = r.rows[i]
			rows.redated = redated
			view.Fold(rows, e)
		}
	}
	if rows.err != nil {
		r.verified = false // so nobody commits half an event
		return rows.err
	}
	r.at.Position, r.at.Mark = e.Seq, e.Hash
	r.progress.Store(new(r.at.Status))
	if r.unsaved() >= commitBytes || e.Unreadable != "" && !e.Lost {
		return r.save()
	}
	return nil
}

// commit makes the batch visible, if there is one. It needs r.mu.
func (r *runner) commit() error {
	if r.unsaved() == 0 || !r.verified {
		return nil
	}
	return r.save()
}

func (r *runner) save() error {
	own := r.own()
	own.Put(checkpointKey, r.at)
	for _, rows := range r.rows {
		rows.spill()
		if rows.err != nil {
			return rows.err
		}
	}
	own.fail(r.batch.Commit(pebble.NoSync))
	own.fail(r.batch.Close())
	r.begin()
	return own.err
}

func (r *runner) status() Status { return *r.progress.Load() }

// stallLimit is how long a read waits for a fold that makes no progress.
const stallLimit = 20 * time.Second

// errStopped sends a query on to the next runner.
var errStopped = errors.New("the runner has stopped")

// query runs fn on a snapshot that holds every event acknowledged before now.
func (r *runner) query(ctx context.Context, view string, fn func(*Rows)) error {
	folded := r.status().Position
	head, err := r.log.Head(ctx)
	if err != nil {
		return err
	}
	// A replica delivers only what a majority has stored, and the head comes from a later
	// round of that consensus. So a fold that was already past it has seen what is now lost.
	if head < folded {
		r.stop(diverged("it ends at event %d, and they had reached %d", head, folded))
	} else if r.through != nil {
		head = min(head, *r.through)
	}
	snapshot, moved, err := r.snapshot(head)
	for ; moved != nil; snapshot, moved, err = r.snapshot(head) {
		select {
		case <-moved:
		case <-r.ctx.Done():
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(stallLimit):
			return fmt.Errorf("%w: the log does not yield its events up to %d, and may be damaged; the views are at %d",
				ledger.ErrUnavailable, head, r.status().Position)
		}
	}
	if err != nil {
		return err
	}
	defer r.queries.Done()
	defer r.snapshots.Delete(snapshot)

	rows := &Rows{prefix: rowkey.Part(view), from: snapshot}
	fn(rows)
	rows.fail(snapshot.Close())
	if rows.err != nil {
		r.stop(rows.err)
		return errStopped
	}
	return nil
}

// snapshot returns a snapshot that reaches head, counted in r.queries, or else
// a channel to wait on. The fold commits only full batches; the rest is
// committed here, when somebody wants to see it.
func (r *runner) snapshot(head uint64) (*pebble.Snapshot, <-chan struct{}, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ctx.Err() != nil {
		return nil, nil, errStopped
	}
	if !r.verified || r.at.Position < head {
		if r.moved == nil {
			r.moved = make(chan struct{})
		}
		return nil, r.moved, nil
	}
	if err := r.commit(); err != nil {
		r.stop(err)
		return nil, nil, errStopped
	}
	r.queries.Add(1)
	snapshot := r.db.NewSnapshot()
	r.snapshots.Store(snapshot, r.at.Removals)
	return snapshot, nil, nil
}
