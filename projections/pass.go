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
	// progress is for those who must not wait for a long fold.
	progress atomic.Pointer[progress]

	// A pass may take the lock of the one ahead while it holds its own.
	mu       sync.Mutex
	tables   []table       // changed only under runner.order too
	own      *Rows         // the store's
	at       checkpoint    // including what the drafts have not committed
	saved    uint64        // the position that is committed
	verified bool          // the log still holds the event at the position
	moved    chan struct{} // closed when at or verified change; nil if nobody waits
}

func (r *runner) newPass(at checkpoint) *pass {
	p := &pass{runner: r, at: at, saved: at.Position, verified: at.Position == 0}
	p.ended, p.end = context.WithCancel(r.ctx)
	p.own = p.newRows(storeRows)
	p.publish(0)
	return p
}

func (p *pass) newRows(table string) *Rows {
	return &Rows{prefix: rowkey.Part(table), draft: &draft{db: p.db.DB, cells: map[string]*cell{}}}
}

func (p *pass) add(t table) {
	t.rows = p.newRows(t.name)
	p.tables = append(p.tables, t)
}

// progress copies a pass's status. During a fold it has how many more events each table has taken.
type progress struct {
	Status
	taken []atomic.Uint32
}

func (p *pass) publish(tables int) []atomic.Uint32 {
	now := &progress{p.at.Status, make([]atomic.Uint32, tables)}
	p.progress.Store(now)
	return now.taken
}

func (p *pass) status() Status {
	now, least := p.progress.Load(), uint32(0)
	for i := range now.taken {
		if taken := now.taken[i].Load(); i == 0 || taken < least {
			least = taken
		}
	}
	status := now.Status
	status.Position += uint64(least)
	return status
}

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
	for events, err := range p.log.FollowBatches(p.ended, filter, p.prepare) {
		for len(events) > 0 && p.ended.Err() == nil {
			events = events[p.step(events):]
		}
		if p.ended.Err() != nil {
			return
		} else if err != nil {
			p.stop(err)
			return
		}
	}
}

// prepare decodes the payload once, for all the views.
func (p *pass) prepare(e *ledger.Event) {
	e.Record = e.Decoded()
	for _, v := range p.views {
		if v.Prepare != nil && e.Kind != "" {
			v.Prepare(*e)
		}
	}
}

// step takes some of the events, and returns how many. It stops the runner under the
// lock if it fails, so that nobody sees half an event.
func (p *pass) step(events []ledger.Event) (taken int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.moved != nil {
		close(p.moved)
		p.moved = nil
	}
	var err error
	taken = 1
	switch e := events[0]; {
	case p.ended.Err() != nil:
	case p.verified:
		taken = len(events)
		if ahead := p.ahead(p); ahead != nil {
			taken = min(taken, int(max(ahead.status().Position, e.Seq)-e.Seq)+1)
		}
		err = p.fold(events[:taken])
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
	return taken
}

// fold gives events to all tables. Each has rows of its own, so they fold side by side.
func (p *pass) fold(events []ledger.Event) error {
	redated, setAside := make([]time.Time, len(events)), p.at.SetAside
	for i := range events {
		var err error
		if redated[i], err = p.note(&events[i]); err != nil {
			return err
		}
	}
	var folding sync.WaitGroup
	taken := p.publish(len(p.tables))
	for i, t := range p.tables {
		if len(events) == 1 { // waking other cores would cost more
			t.fold(events, redated, &taken[i])
		} else {
			folding.Go(func() { t.fold(events, redated, &taken[i]) })
		}
	}
	folding.Wait()
	for _, rows := range p.allRows() {
		if rows.err != nil {
			return rows.err
		}
	}
	last := &events[len(events)-1]
	p.at.Position, p.at.Mark = last.Seq, last.Hash
	p.publish(0)
	if p.unsaved() >= commitBytes || p.at.SetAside > setAside {
		return p.save()
	}
	return nil
}

// note does the store's own part of folding an event. It returns the event's date, unless that is as recorded.
func (p *pass) note(e *ledger.Event) (time.Time, error) {
	redated, err := p.at.Calendar.date(*e)
	if err != nil {
		return redated, err
	} else if redated.Equal(e.Recorded) {
		redated = time.Time{}
	}
	if e.Unreadable != "" && !e.Lost {
		p.at.SetAside++
		p.logger.Warn("event set aside", "seq", e.Seq, "subject", e.Subject, "reason", e.Unreadable)
	}
	p.noteDate(e.Seq)
	p.admit(e)
	return redated, p.at.noteMasking(*e)
}

func (t table) fold(events []ledger.Event, redated []time.Time, taken *atomic.Uint32) {
	for i := range events {
		if t.rows.err == nil && (events[i].Kind != "" || t.AllEvents) {
			t.rows.redated = redated[i]
			t.Fold(t.rows, events[i])
		}
		taken.Add(1)
	}
}

func (p *pass) unsaved() (bytes int) {
	for _, rows := range p.allRows() {
		bytes += rows.draft.unsaved()
	}
	return bytes
}

func (p *pass) allRows() []*Rows {
	all := []*Rows{p.own}
	for _, t := range p.tables {
		all = append(all, t.rows)
	}
	return all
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

// commit makes what is folded visible. It needs p.mu.
func (p *pass) commit() error {
	if p.saved == p.at.Position || !p.verified {
		return nil
	}
	return p.save()
}

func (p *pass) save() error {
	for _, t := range p.tables {
		p.at.View, p.at.Version = t.Name, t.version
		p.own.Put(checkpointKey+t.name, p.at)
	}
	batch := p.db.NewBatchWithSize(p.unsaved())
	for _, rows := range p.allRows() {
		rows.fail(rows.draft.drain(batch, rows.prefix))
		if rows.err != nil {
			return rows.err
		}
	}
	p.own.fail(batch.Commit(pebble.NoSync))
	p.own.fail(batch.Close())
	p.saved = p.at.Position
	p.publish(0)
	return p.own.err
}
