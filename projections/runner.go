package projections

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"jobledger/ledger"
)

// errStale ends a runner whose database must be thrown away.
var errStale = errors.New("the views must be rebuilt")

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
	// snapshots has each one that is open, with the Status that it shows.
	snapshots sync.Map
	// memory has what lenses have worked out.
	memory memory
	// goal is the head of the log as the first query found it. A pass is catching up until it is there.
	goal atomic.Pointer[uint64]

	order  sync.Mutex
	passes []*pass // never empty, and the furthest first
}

// newRunner opens the database. A view that starts afresh dates the stretches ahead anew.
func (s *Store) newRunner(ctx context.Context, ahead []stretch) (*runner, error) {
	r := &runner{log: s.log, views: s.views, logger: s.logger, through: s.through}
	r.ctx, r.stop = context.WithCancelCause(ctx)
	var err error
	r.db, err = openDatabase(s.database(), s.logger, func(err error) { r.stop(fmt.Errorf("%w: %w", errStale, err)) })
	if err != nil {
		r.stop(nil)
		return nil, err
	}
	if err := r.resume(s.views, ahead); err != nil {
		r.stop(nil)
		return nil, errors.Join(err, r.db.close())
	}
	return r, nil
}

// running returns the passes as they are now. The slice is never changed.
func (r *runner) running() []*pass {
	r.order.Lock()
	defer r.order.Unlock()
	return r.passes
}

// ahead returns the pass that p will reach next, or nil.
func (r *runner) ahead(p *pass) *pass {
	passes := r.running()
	if i := slices.Index(passes, p); i > 0 {
		return passes[i-1]
	}
	return nil
}

// run folds until the runner stops, closes the database, and returns why.
func (r *runner) run() error {
	var following sync.WaitGroup
	for _, p := range r.running() {
		following.Go(p.follow)
	}
	<-r.ctx.Done()
	following.Wait()

	cause := context.Cause(r.ctx)
	keep := !errors.Is(cause, errStale)
	for _, p := range r.running() {
		p.mu.Lock() // no query begins after this
		keep = keep && p.commit() == nil
		p.mu.Unlock()
	}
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
