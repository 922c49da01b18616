package projections

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"jobledger/internal/storage/rows/rowkey"
	"jobledger/ledger"
)

const commitBytes = 1 << 20

// A pass reads the log once for all the tables that are equally far. As a rule there
// is one. A pass that is catching up never overtakes the one ahead: it takes its tables
// over when it gets there.
type pass struct {
	*runner
	// ended is done when the runner stops, or another pass has taken the tables.
	ended context.Context
	end   context.CancelFunc
	// progress copies at.Status, for those who must not wait for a long fold.
	progress atomic.Pointer[Status]

	// A pass may take the lock of the one ahead while it holds its own.
	mu       sync.Mutex
	tables   []table       // changed only under runner.order too
	own      *Rows         // the store's
	batch    *pebble.Batch // with the drafts, what is folded but not committed
	at       checkpoint    // including the batch
	saved    uint64        // the position without the batch
	verified bool          // the log still holds the event at the position
	moved    chan struct{} // closed when at or verified change; nil if nobody waits
}

func (r *runner) newPass(at checkpoint) *pass {
	p := &pass{runner: r, at: at, saved: at.Position, verified: at.Position == 0, batch: r.db.NewIndexedBatch()}
	p.ended, p.end = context.WithCancel(r.ctx)
	p.own = p.newRows(storeRows)
	p.progress.Store(new(at.Status))
	return p
}

func (p *pass) newRows(table string) *Rows {
	return &Rows{prefix: rowkey.Part(table), from: p.batch, to: p.batch, draft: &draft{cells: map[string]*cell{}}}
}

func (p *pass) add(t table) {
	t.rows = p.newRows(t.name)
	p.tables = append(p.tables, t)
}

func (p *pass) status() Status { return *p.progress.Load() }

// follow folds until the pass ends, or a store of the past is complete.
func (p *pass) follow() {
	// Starting one event early yields the marked one first.
	filter := ledger.Filter{After: max(p.status().Position, 1) - 1}
	if p.through != nil {
		filter.Through = *p.through
		if filter.Through == 0 {
			return
		}
	}
	if p.status().Position == 0 {
		began, _ := p.log.Head(p.ended) // at worst, 0 costs another fold
		p.mu.Lock()
		p.at.Began = began
		p.mu.Unlock()
	}
	for e, err := range p.log.Follow(p.ended, filter) {
		if p.ended.Err() != nil {
			return
		} else if err != nil {
			p.stop(err)
			return
		}
		p.step(e)
	}
}

// step stops the runner under the lock if it fails, so that nobody sees half an event.
func (p *pass) step(e ledger.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.moved != nil {
		close(p.moved)
		p.moved = nil
	}
	var err error
	switch {
	case p.ended.Err() != nil:
	case p.verified:
		err = p.fold(e)
		if err == nil {
			err = p.join()
		}
	case e.Seq == p.at.Position && e.Hash == p.at.Mark:
		p.verified = true
	default:
		err = diverged("event %d is gone or is another", p.at.Position)
	}
	if err != nil {
		p.verified = false // nor commits it
		p.stop(err)
	}
}

func (p *pass) fold(e ledger.Event) error {
	redated, err := p.at.Calendar.date(e)
	if err != nil {
		return err
	} else if redated.Equal(e.Recorded) {
		redated = time.Time{}
	}
	setAside := e.Unreadable != "" && !e.Lost
	if setAside {
		p.at.SetAside++
		p.logger.Warn("event set aside", "seq", e.Seq, "subject", e.Subject, "reason", e.Unreadable)
	}
	rows := p.own
	e = p.admit(e)
	if err := p.at.noteMasking(e); err != nil {
		return err
	}
	unsaved := p.batch.Len() + rows.draft.unwritten
	for _, t := range p.tables {
		if rows.err == nil && (e.Kind != "" || t.AllEvents) {
			rows = t.rows
			rows.redated = redated
			t.Fold(rows, e)
		}
		unsaved += t.rows.draft.unwritten
	}
	if rows.err != nil {
		return rows.err
	}
	p.at.Position, p.at.Mark = e.Seq, e.Hash
	p.progress.Store(new(p.at.Status))
	if unsaved >= commitBytes || setAside {
		return p.save()
	}
	return nil
}

// join takes over the tables of the pass ahead, if this one has reached it. A table
// that stood in for one of this pass's is then deleted.
func (p *pass) join() error {
	ahead := p.ahead(p)
	if ahead == nil || ahead.status().Position > p.at.Position {
		return nil
	}
	ahead.mu.Lock()
	defer ahead.mu.Unlock()
	if p.ctx.Err() != nil || ahead.at.Position > p.at.Position {
		return nil
	} else if ahead.at.Mark != p.at.Mark {
		return diverged("event %d is gone or is another", ahead.at.Position)
	} else if err := ahead.commit(); err != nil {
		return err
	}
	p.order.Lock()
	for _, t := range ahead.tables {
		if t.standsIn() && p.table(t.Name) != nil {
			p.drop(t)
		} else {
			p.add(t)
		}
	}
	p.passes = slices.DeleteFunc(slices.Clone(p.passes), func(q *pass) bool { return q == ahead })
	p.order.Unlock()
	ahead.end()
	p.at.Scrubbed, p.at.Began = min(p.at.Scrubbed, ahead.at.Scrubbed), min(p.at.Began, ahead.at.Began)
	p.logger.Info("the views that were behind have caught up", "position", p.at.Position)
	return p.save()
}

// table returns the pass's table of a view, or nil.
func (p *pass) table(view string) *table {
	if i := slices.IndexFunc(p.tables, func(t table) bool { return t.Name == view }); i >= 0 {
		return &p.tables[i]
	}
	return nil
}

// commit makes the batch visible, if there is one. It needs p.mu.
func (p *pass) commit() error {
	if p.saved == p.at.Position || !p.verified {
		return nil
	}
	return p.save()
}

func (p *pass) save() error {
	all := []*Rows{p.own}
	for _, t := range p.tables {
		p.at.View, p.at.Version = t.Name, t.version
		p.own.Put(checkpointKey+t.name, p.at)
		all = append(all, t.rows)
	}
	for _, rows := range all {
		rows.spill()
		if rows.err != nil {
			return rows.err
		}
	}
	p.own.fail(p.batch.Commit(pebble.NoSync))
	p.own.fail(p.batch.Close())
	p.batch, p.saved = p.db.NewIndexedBatch(), p.at.Position
	for _, rows := range all {
		rows.from, rows.to = p.batch, p.batch
	}
	p.progress.Store(new(p.at.Status))
	return p.own.err
}
