package notify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"jobledger/internal/api"
	"jobledger/internal/pause"
	"jobledger/projections"
)

const (
	tick = 200 * time.Millisecond
	// lookTime is how long one look at the log and the views may take.
	lookTime = 30 * time.Second
	// A server whose looks have failed for blindTime lets another try.
	blindTime = time.Minute
)

// A watcher serves one receiver. One goroutine owns all but its atomic fields.
type watcher struct {
	*Notifier
	Receiver
	logger *slog.Logger

	memory     memory
	deliveries api.Deliveries
	revision   uint64
	committed  []byte
	// changed is true if the memory may differ from what is committed, and urgent if its outbox does.
	changed, urgent bool
	// stirred is true if events have come since the causes were last held against the views.
	stirred bool
	// began is when this server took its turn, and flushed when waves could last end.
	began, flushed                      time.Time
	commits, checks, listening, reviews pace
	courier                             courier

	shown            atomic.Pointer[api.Deliveries]
	problem, mistake atomic.Pointer[string]
}

// A pace keeps a task to a twentieth of the time, however large the fleet is.
type pace struct{ next time.Time }

func (p *pace) due() bool { return !time.Now().Before(p.next) }

func (p *pace) done(began time.Time, least time.Duration) {
	p.next = time.Now().Add(max(least, min(20*time.Since(began), lookTime)))
}

func (w *watcher) describe() api.Receiver {
	none := new("")
	return api.Receiver{
		Name: w.Name, Format: w.Format, Events: w.Events, Deliveries: *cmp.Or(w.shown.Load(), &api.Deliveries{}),
		Warning: cmp.Or(*cmp.Or(w.problem.Load(), none), *cmp.Or(w.mistake.Load(), none)),
	}
}

// warn shows why the watcher is held up, or with nil that it no longer is.
func (w *watcher) warn(err error) {
	if err == nil {
		w.problem.Store(nil)
	} else if w.problem.Swap(new("notifications are held up: "+err.Error())) == nil {
		w.logger.Warn("notifications are held up", "error", err)
	}
}

// run watches until ctx ends, whenever it is this server's turn.
func (w *watcher) run(ctx context.Context) {
	turn := lease{w.bucket, leaseKey + w.Name, w.Holder}
	standBy := func() {
		if _, _, err := w.read(ctx); ctx.Err() == nil {
			w.warn(err)
		}
		w.reviewFilters(ctx)
	}
	for wait := time.Duration(0); pause.For(ctx, wait); wait = renewEvery {
		if w.Holder == "" {
			w.watchOn(ctx)
		} else if turn.acquire(ctx, standBy) {
			turn.hold(ctx, w.watchOn)
		}
	}
}

var errBlind = errors.New("this server cannot read the log")

// watchOn starts again from the bucket after each failure to write there.
func (w *watcher) watchOn(ctx context.Context) {
	w.began = time.Now()
	for wait := time.Duration(0); pause.For(ctx, wait); wait = time.Second {
		err := w.watch(ctx)
		if errors.Is(err, errBlind) {
			break
		} else if ctx.Err() == nil {
			w.warn(err)
		}
	}
	w.finish(ctx)
}

func (w *watcher) watch(ctx context.Context) error {
	if err := w.load(ctx); err != nil {
		w.revision = 0
		return err
	}
	w.stirred, w.flushed = true, time.Now()
	w.forgetDelivered()
	for sighted, rest := time.Now(), (pace{}); ctx.Err() == nil; w.awaitAnswer(ctx, tick) {
		w.lookAtDamage(time.Now())
		w.reviewFilters(ctx)
		if rest.due() {
			err := w.look(ctx)
			if ctx.Err() != nil {
				break
			}
			w.warn(err)
			switch {
			case err == nil:
				sighted = time.Now()
			case w.Holder != "" && time.Since(sighted) > blindTime:
				return fmt.Errorf("%w: %w", errBlind, err)
			default:
				rest.next = time.Now().Add(time.Second)
			}
		}
		if w.urgent || w.changed && w.commits.due() {
			began := time.Now()
			if err := w.commit(ctx); err != nil {
				return err
			}
			w.changed, w.urgent = false, false
			w.commits.done(began, 2*time.Second)
		}
		w.dispatch(ctx)
	}
	return nil
}

// look reads new events, and ends the waves that are due. After an error it can be repeated.
func (w *watcher) look(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(projections.Impatient(ctx), lookTime)
	defer cancel()
	caughtUp, err := w.scan(ctx)
	now := time.Now()
	// What is left to read may belong to the same waves.
	if err != nil || !caughtUp && now.Sub(w.flushed) < time.Minute {
		return err
	}
	w.flushed = now
	for _, step := range []func(context.Context, time.Time) error{w.checkCauses, w.flushJobs, w.listen} {
		if err := step(ctx, now); err != nil {
			return err
		}
	}
	w.flushChanges(now)
	return nil
}
