package notify

import (
	"context"
	"slices"
	"time"

	"jobledger/internal/api"
	"jobledger/internal/event"
	"jobledger/ledger"
	"jobledger/projections/job"
	"jobledger/projections/states"
	"jobledger/subjects"
)

// A batch has at most so many events, and takes about so long to read.
const batchEvents, batchTime = 5000, 2 * time.Second

// A batch is what matters of some events in a row.
type batch struct {
	through uint64
	// returns lack their data. Neither they nor jids have anything from an import.
	returns []ledger.Event
	jids    []string
	// These say what has been taken out of the log.
	redacted bool
	erased   []string
}

// scan moves the cursor over one batch, and reports whether it has come as far as the views.
func (w *watcher) scan(ctx context.Context) (caughtUp bool, err error) {
	end := w.Views.Status().Position
	if err := w.placeCursor(ctx, end); err != nil || w.memory.Cursor >= end {
		return true, err
	}
	b, err := w.readBatch(ctx, min(end, w.memory.Cursor+batchEvents))
	if err == nil {
		err = w.noteReturns(ctx, b.returns)
	}
	if err == nil {
		err = w.noteJobs(ctx, b.jids)
	}
	if err == nil && (b.redacted || b.erased != nil) {
		err, w.urgent = w.purge(ctx, b.redacted, b.erased), true
	}
	if err != nil {
		return false, err
	}
	if slices.ContainsFunc(b.returns, func(e ledger.Event) bool { return has(w.memory.Silent, e.Minion) }) {
		w.listening.next = time.Time{}
	}
	w.memory.Cursor, w.changed, w.stirred = b.through, true, true
	return b.through == end, nil
}

// placeCursor skips what a restore has brought, and goes back if the log has lost its end.
func (w *watcher) placeCursor(ctx context.Context, folded uint64) (err error) {
	switch cursor := w.memory.Cursor; {
	case cursor == 0 && folded > 0:
		w.memory.Cursor, err = w.Storage.Restored(ctx)
		w.memory.Restored = w.memory.Cursor
	case cursor > folded:
		var head uint64
		if head, err = w.Log.Head(ctx); err == nil {
			w.memory.Cursor = min(cursor, head)
		}
	}
	return err
}

func (w *watcher) readBatch(ctx context.Context, through uint64) (batch, error) {
	b, began := batch{through: through}, time.Now()
	for e, err := range w.Log.Read(ctx, ledger.Filter{After: w.memory.Cursor, Through: through}) {
		switch {
		case err != nil:
			return b, err
		case e.Kind == subjects.Redact:
			b.redacted = true
		case e.Kind == subjects.Erase:
			b.erased = append(b.erased, e.Payload().Removal().JIDs...)
		case e.Origin == event.ImportOrigin || !e.Kind.OfJob():
		case e.Kind == subjects.Return:
			b.returns = append(b.returns, ledger.Event{Record: ledger.Record{JID: e.JID, Minion: e.Minion}, Seq: e.Seq})
			fallthrough
		default:
			add(&b.jids, e.JID)
		}
		if time.Since(began) > batchTime {
			b.through = e.Seq
			break
		}
	}
	return b, nil
}

// noteReturns adds what is new in some returns to the causes and the waves.
func (w *watcher) noteReturns(ctx context.Context, returns []ledger.Event) error {
	if len(returns) == 0 || !w.wants(causeOpened, causeResolved, changeCorrective) {
		return nil
	}
	nameOf := func(e ledger.Event) states.Return { return states.Return{Minion: e.Minion, JID: e.JID} }
	news, err := states.NewsOf(ctx, w.Views, api.List(returns, nameOf))
	for name, n := range news {
		n.Failures = slices.DeleteFunc(n.Failures, func(f states.Failure) bool { return !w.memory.isNews(f) })
		news[name] = n
		if len(n.Failures)+len(n.Corrections) == 0 {
			delete(news, name)
		}
	}
	if err != nil || len(news) == 0 {
		return err
	}
	returns = slices.DeleteFunc(slices.Clone(returns), func(e ledger.Event) bool { return news[nameOf(e)].Run.JID == "" })
	jobs, err := job.Answered(ctx, w.Views, returns)
	if err != nil {
		return err
	}
	passes, err := w.minionFilter(ctx)
	for i := 0; i < len(returns) && err == nil; i++ {
		e := returns[i]
		if j, stands := jobs[e.Seq]; !stands || !passes(e.Minion) || !w.passesJob(j) {
			continue
		}
		if err = w.noteFailures(ctx, source{e.Seq, e.JID}, news[nameOf(e)]); err == nil {
			err = w.noteCorrections(ctx, source{e.Seq, e.JID}, news[nameOf(e)])
		}
	}
	return err
}
