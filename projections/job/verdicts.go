package job

import (
	"context"
	"errors"
	"slices"
	"time"

	"jobledger/internal/pause"
	"jobledger/ledger"
	"jobledger/projections"
)

// Verdicts is a job as the view has it. That is [Show] without Args, Damage and any return, which
// costs as much as there are minions, however large their results are. [Verdicts.Visit] reads the rest.
type Verdicts struct {
	Job
	// start is the sequence of the event that has the arguments, or 0 if they are known.
	start uint64
}

// VerdictsOf returns a job's verdicts. If ids are given, it may leave out the other minions.
// Its Status is empty if the view does not have the job, and then only [Show] can say why.
func VerdictsOf(ctx context.Context, store *projections.Store, jid string, ids ...string) (v Verdicts, err error) {
	err = store.Read(ctx, View, func(rows *projections.Rows) { v = readVerdicts(rows, jid, ids) })
	return v, err
}

func readVerdicts(rows *projections.Rows, jid string, ids []string) Verdicts {
	summary, h, found := summaryOf(rows, jid)
	v := Verdicts{Job{Summary: summary, Seq: latest, Minions: map[string]Minion{}}, h.Seq}
	if !found {
		return v
	}
	absent := func(id string) bool {
		part := partOf(rows, jid, id)
		return part.Verdict == "" || !part.seenBy(rows.Only(), id)
	}
	// Gaps and unknown names go by all who have not answered.
	if ids == nil || v.Counts[Pending]+v.Counts[Missing] > 0 || slices.ContainsFunc(ids, absent) {
		for id, part := range partsOf(rows, jid, "") {
			v.Minions[id] = v.minionOf(id, part)
		}
	} else {
		for _, id := range ids {
			v.Minions[id] = v.minionOf(id, partOf(rows, jid, id))
		}
	}
	relate(rows, &v.Job)
	return v
}

// AwaitVerdicts is [Wait] that goes by the view, and so judges no return again. Without an error,
// the job is complete.
func AwaitVerdicts(ctx context.Context, log *ledger.Log, store *projections.Store, jid string) (Verdicts, error) {
	w := awaited{log: log, store: store, jid: jid}
	err := w.look(ctx)
	for err == nil && !w.complete {
		err = w.follow(ctx)
	}
	return w.verdicts, err
}

// An awaited job is looked up in the view whenever the log has more of it.
type awaited struct {
	log   *ledger.Log
	store *projections.Store
	jid   string
	// seen is a sequence that the last look included.
	seen uint64
	// grace, unless zero, is when a job without a publish counts as complete.
	grace    time.Time
	complete bool
	verdicts Verdicts
}

func (w *awaited) look(ctx context.Context) (err error) {
	if w.seen, err = w.log.Head(ctx); err != nil {
		return err
	}
	var h head
	var found, idle bool
	err = w.store.Read(ctx, View, func(rows *projections.Rows) {
		var s Summary
		s, h, found = summaryOf(rows, w.jid)
		idle = found && s.Status != StatusRunning
		w.complete = idle && (h.Published || h.SelfStarted || !w.grace.IsZero() && !time.Now().Before(w.grace))
		if w.complete {
			w.verdicts = readVerdicts(rows, w.jid, nil)
		}
	})
	switch {
	case err != nil || w.complete:
		return err
	case !found && projections.Only(ctx) != nil: // an early answer would tell a removed job from one that is hidden
		return nil
	case !found:
		return checkRemoved(ctx, w.log, w.store, w.jid)
	case !idle:
		w.grace = time.Time{}
	case w.grace.IsZero():
		first, err := w.log.Event(ctx, h.Seq)
		w.grace = first.Recorded.Add(publishGrace)
		return err
	}
	return nil
}

// lookEvery spares the view, which has to commit for each look.
const lookEvery = 10 * time.Millisecond

// follow returns when the job is complete, or its grace has changed or ended.
func (w *awaited) follow(ctx context.Context) error {
	limited, grace := ctx, w.grace
	if !grace.IsZero() {
		var cancel context.CancelFunc
		limited, cancel = context.WithDeadline(ctx, grace)
		defer cancel()
	}
	for e, err := range w.log.Follow(limited, ledger.Filter{JID: w.jid, After: w.seen}) {
		switch {
		case limited.Err() != nil:
		case err != nil:
			return err
		case e.Seq > w.seen:
			if err := w.look(ctx); err != nil || w.complete || !w.grace.Equal(grace) {
				return err
			}
			pause.For(limited, lookEvery)
		}
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return w.look(ctx)
}

// ErrNotInLog reports that the log lacks an event of a job's [Verdicts]. It has lost that, or the
// job has just been removed, and [Show] says which.
var ErrNotInLog = errors.New("the job changed while it was read: try again")
