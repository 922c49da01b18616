package topology

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"time"

	"golang.org/x/sync/semaphore"

	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/pause"
	"jobledger/ledger"
	"jobledger/projections"
)

// A Writer changes the topology of a log. It is safe for concurrent use, and any
// number may write to one log.
type Writer struct {
	log   *ledger.Log
	store *projections.Store
	turn  *semaphore.Weighted // spares its own callers the race
}

// NewWriter returns a writer. The store must have [View].
func NewWriter(log *ledger.Log, store *projections.Store) *Writer {
	return &Writer{log, store, semaphore.NewWeighted(1)}
}

// Update calls edit with the latest topology, and records all that edit did to it
// as one event, or nothing if edit fails. It returns the new revision. If edit did
// nothing, it returns the one that edit saw, and false.
//
// If another change comes first, edit is called again with the new topology, so it
// must start afresh each time. If c.ID is that of a revision, edit is called with
// the topology before that, must do the same again, and nothing is added.
func (w *Writer) Update(ctx context.Context, c Change, edit func(*Topology) error) (_ Revision, changed bool, _ error) {
	c.ID = cmp.Or(c.ID, rand.Text())
	if err := cmp.Or(checkText("change's id", c.ID), checkText("user", c.User), checkText("note", cmp.Or(c.Note, "-"))); err != nil {
		return Revision{}, false, err
	}
	if err := w.turn.Acquire(ctx, 1); err != nil {
		return Revision{}, false, err
	}
	defer w.turn.Release(1)
	for lost := 0; pause.For(ctx, mathrand.N(time.Duration(1+min(lost, 20)*int(time.Millisecond)))); lost++ {
		seen, err := w.log.Head(ctx)
		if err != nil {
			return Revision{}, false, err
		}
		base, made, ops, err := w.draft(ctx, c.ID, edit)
		switch {
		case made.Number != 0 && (err != nil || made.Digest != sha256.Sum256(ops)):
			return Revision{}, false, refuse(ErrInvalidArgument, "the id %q is that of another change, revision %d: use a new one", c.ID, made.Number)
		case made.Number != 0:
			return made.public(), true, nil
		case err != nil || msgpack.Len(ops) == 0:
			return base.public(), false, err
		}
		if made, err = w.propose(ctx, proposal{c, base.Number, ops}, seen); !errors.Is(err, ledger.ErrOvertaken) {
			return made.public(), err == nil, err
		}
	}
	return Revision{}, false, ctx.Err()
}

// draft returns what edit does to the latest revision, or to the one before that
// which the id has made.
func (w *Writer) draft(ctx context.Context, id string, edit func(*Topology) error) (base, made revisionRow, ops ledger.Value, failed error) {
	err := w.store.Read(ctx, View, func(rows *projections.Rows) {
		base, made = revisionAt(rows, Now), revisionMadeBy(rows, id)
		if made.Number != 0 {
			base = revisionAt(rows, made.Seq-1)
		}
		t := base.topology(rows)
		t.recording = true
		if failed = edit(t); failed == nil && t.size > ledger.MaxData {
			failed = fmt.Errorf("%w: the change has %d MiB and the limit is %d: make it in parts", ledger.ErrLimit, t.size>>20, ledger.MaxData>>20)
		} else if failed == nil {
			ops = msgpack.List(t.done...)
		}
	})
	if err != nil {
		return revisionRow{}, revisionRow{}, nil, err
	}
	return base, made, ops, failed
}

func revisionMadeBy(rows *projections.Rows, id string) (r revisionRow) {
	if rows.Get(revisionByID+id, &r.Number) {
		r = revisionNumbered(rows, r.Number)
	}
	return r
}

// propose appends a change, and waits for the view's verdict on it.
func (w *Writer) propose(ctx context.Context, p proposal, seen uint64) (made revisionRow, _ error) {
	data, err := ledger.ValueOf(p)
	if err == nil {
		err = w.log.Propose(ctx, data, seen)
	}
	var latest revisionRow
	if err == nil {
		err = w.store.Read(ctx, View, func(rows *projections.Rows) { made, latest = revisionMadeBy(rows, p.ID), revisionAt(rows, Now) })
	}
	switch {
	case err != nil:
		return revisionRow{}, err
	case made.Number == p.Base+1 && made.Digest == sha256.Sum256(p.Ops):
		return made, nil
	case latest.Number <= p.Base:
		return revisionRow{}, fmt.Errorf("%w: the change was appended, and the view has not taken it: see ledger status", ledger.ErrDamaged)
	}
	return revisionRow{}, ledger.ErrOvertaken
}
