package projections

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/dustin/go-humanize"

	"jobledger/internal/errs"
	"jobledger/internal/pause"
	"jobledger/internal/storage/rows/rowkey"
	"jobledger/ledger"
)

const (
	// stallLimit is how long a read waits for a fold that makes no progress.
	stallLimit = 20 * time.Second
	// An impatient read waits so long for a view that is catching up. It does not wait for one
	// that is farBehind: Salt takes a server that is silent for a second or two to be down.
	patience  = 5 * time.Second
	farBehind = 10_000
)

// A NotReadyError says how far a view has come that is catching up. It is a [ledger.ErrUnavailable].
type NotReadyError = errs.NotReadyError

type impatientKey struct{}

// Impatient returns a context under which a read does not wait long for a view that is
// catching up. The read fails instead, with a [NotReadyError].
func Impatient(ctx context.Context) context.Context {
	return context.WithValue(ctx, impatientKey{}, true)
}

// A scope says what a read waits for: the table of a view, or else the store's own
// rows, which the furthest pass has. If whole, all tables must be equally far.
type scope struct {
	view  string
	whole bool
}

// Read calls query with the rows of view, as they are after every append that
// was acknowledged, by any server, before Read was called. If it cannot make
// sure of that it fails with [ledger.ErrUnavailable]. It waits for no other view.
//
// If the rows prove to be damaged, query is called again after the rebuild, so
// it must start its result afresh.
func (s *Store) Read(ctx context.Context, view View, query func(*Rows)) error {
	if !slices.ContainsFunc(s.views, func(v View) bool { return v.Name == view.Name }) {
		return fmt.Errorf("the store was opened without the %s view", view.Name)
	}
	return s.read(ctx, scope{view: view.Name}, query)
}

// Sync waits until all views hold every append acknowledged before the call.
func (s *Store) Sync(ctx context.Context) error {
	return s.read(ctx, scope{whole: true}, func(*Rows) {})
}

// errStopped sends a query on to the next runner.
var errStopped = errors.New("the runner has stopped")

func (s *Store) read(ctx context.Context, of scope, query func(*Rows)) error {
	var cause error
	for left := 4; left > 0; {
		r, replaced := s.current()
		if err := r.query(ctx, of, query); !errors.Is(err, errStopped) {
			return err
		}
		cause = context.Cause(r.ctx)
		if _, progress := misdated(cause); !progress {
			left--
		}
		select {
		case <-replaced:
		case <-time.After(stallLimit / 4):
		case <-ctx.Done():
			return ctx.Err()
		case <-s.done:
			return fmt.Errorf("%w: the view store is closed", ledger.ErrUnavailable)
		}
	}
	return fmt.Errorf("%w: %s", ledger.ErrUnavailable, cause.Error())
}

// query runs fn on a snapshot that holds every event acknowledged before now.
func (r *runner) query(ctx context.Context, of scope, fn func(*Rows)) error {
	folded := r.running()[0].status().Position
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
	r.goal.CompareAndSwap(nil, &head)
	snapshot, table, err := r.await(ctx, of, head)
	if err != nil {
		return err
	}
	defer r.queries.Done()
	defer r.snapshots.Delete(snapshot)

	rows := &Rows{prefix: rowkey.Part(table), from: snapshot, only: Only(ctx), idle: iterators{}}
	if seq, past := ctx.Value(asOfKey{}).(uint64); past && of.view != "" {
		err = r.queryPast(of.view, &Rows{prefix: rowkey.Part(storeRows), from: snapshot}, rows, seq, fn)
	} else {
		fn(rows)
	}
	rows.fail(rows.idle.close())
	rows.fail(snapshot.Close())
	if rows.err != nil {
		r.stop(rows.err)
		return errStopped
	}
	return err
}

// await returns a snapshot that reaches head, and the name of the table to read in it.
func (r *runner) await(ctx context.Context, of scope, head uint64) (*pebble.Snapshot, string, error) {
	// The past is folded because somebody asks for it, so that caller waits.
	impatient := ctx.Value(impatientKey{}) != nil && r.through == nil
	giveUp := time.Now().Add(patience)
	for r.ctx.Err() == nil {
		p, table := r.find(of)
		if at := p.status().Position; impatient && at < min(*r.goal.Load(), head) {
			// It polls, since a long fold holds the pass's lock.
			if time.Now().After(giveUp) || head-at > farBehind {
				return nil, "", notReady(of.view, at, head)
			} else if !pause.For(ctx, 5*time.Millisecond) {
				return nil, "", ctx.Err()
			}
			continue
		}
		snapshot, moved, err := p.snapshot(head, of.whole)
		if moved == nil {
			return snapshot, table, err
		}
		select {
		case <-moved:
		case <-p.ended.Done():
		case <-ctx.Done():
			return nil, "", ctx.Err()
		case <-time.After(stallLimit):
			return nil, "", fmt.Errorf("%w: the log does not yield its events up to %d, and may be damaged; the views are at %d",
				ledger.ErrUnavailable, head, p.status().Position)
		}
	}
	return nil, "", errStopped
}

func notReady(view string, at, head uint64) error {
	subject := "the views are"
	if view != "" {
		subject = "the " + view + " view is"
	}
	return errs.NotReadyError(fmt.Sprintf("%s not ready, at event %s of %s (%d%%): it is catching up with the log",
		subject, humanize.Comma(int64(at)), humanize.Comma(int64(head)), 100*at/head))
}

// find returns the furthest pass that can serve a scope, and the name of its table.
func (r *runner) find(of scope) (*pass, string) {
	r.order.Lock()
	defer r.order.Unlock()
	if of.whole {
		return r.passes[len(r.passes)-1], storeRows
	}
	for _, p := range r.passes {
		if t := p.table(of.view); t != nil {
			return p, t.name
		}
	}
	return r.passes[0], storeRows
}

// snapshot returns a snapshot that reaches head, counted in the queries, or else
// a channel to wait on. The fold commits only full batches; the rest is
// committed here, when somebody wants to see it.
func (p *pass) snapshot(head uint64, whole bool) (*pebble.Snapshot, <-chan struct{}, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ended.Err() != nil || !p.verified || p.at.Position < head || whole && p.ahead(p) != nil {
		if p.moved == nil {
			p.moved = make(chan struct{})
		}
		return nil, p.moved, nil
	}
	if err := p.commit(); err != nil {
		p.stop(err)
		return nil, nil, errStopped
	}
	p.queries.Add(1)
	snapshot := p.db.NewSnapshot()
	p.snapshots.Store(snapshot, p.at.Status)
	return snapshot, nil, nil
}
