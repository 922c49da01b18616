package notify

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v6"

	"jobledger/internal/api"
)

const (
	// A message that is refused as such for giveUpAfter would hold up all others for ever.
	giveUpAfter = time.Hour
	// lastCall is how long a stopping server waits for an answer, so that it need not send that message again.
	lastCall = 3 * time.Second
)

// A courier has one attempt under way at most, so messages arrive in order.
type courier struct {
	answers chan answer // nil unless one is
	cancel  context.CancelFunc
	// id is that of the attempt's message, or empty for a reminder. The last to arrive was delivered.
	id, delivered string
	pauses        backoff.ExponentialBackOff
	next          time.Time
	reminded      time.Time
}

func (w *watcher) enqueue(m message, now time.Time) {
	if w.wants(m.Type) {
		w.memory.Outbox, w.urgent = append(w.memory.Outbox, m.sealed(now)), true
	}
	w.changed = true
}

// dispatch starts the next attempt if one is due. The outbox must be committed.
func (w *watcher) dispatch(ctx context.Context) {
	c, now := &w.courier, time.Now()
	if c.answers != nil || now.Before(c.next) || now.Before(w.memory.NotBefore) && w.memory.Address == w.address() {
		return
	}
	var messages []message
	switch {
	case len(w.memory.Outbox) > 0:
		c.id, messages = w.memory.Outbox[0].ID, w.memory.Outbox[:1]
	case w.Format == alertmanager && now.Sub(c.reminded) >= remindEvery:
		c.id, c.reminded, messages = "", now, w.reminders(now)
	}
	if len(messages) == 0 {
		return
	}
	messages = api.List(messages, func(m message) message { return m.shown(w.PageURL) })
	answers := make(chan answer, 1)
	ctx, c.cancel = context.WithCancel(context.WithoutCancel(ctx))
	c.answers = answers
	go func() { answers <- w.send(ctx, messages...) }()
}

// awaitAnswer waits for some time, or less if an attempt ends.
func (w *watcher) awaitAnswer(ctx context.Context, limit time.Duration) {
	select {
	case a := <-w.courier.answers:
		w.courier.cancel()
		w.courier.answers = nil
		w.noteAnswer(a, time.Now())
	case <-time.After(limit):
	case <-ctx.Done():
	}
}

func (w *watcher) noteAnswer(a answer, now time.Time) {
	c, d, m := &w.courier, &w.deliveries, &w.memory
	w.urgent = true
	if a.failure == "" {
		if d.Failing {
			w.logger.Info("a receiver takes messages again")
		}
		d.Failing, d.LastSuccess, d.NextAttempt, c.pauses = false, api.TimeOf(now), "", backoff.ExponentialBackOff{}
		if c.id != "" {
			c.delivered = c.id
			w.forgetDelivered()
		}
		return
	}
	if !d.Failing {
		w.logger.Warn("a receiver does not take messages, so they wait", "error", a.failure)
	}
	d.Failing, d.Failures, d.LastFailure, d.LastError = true, d.Failures+1, api.TimeOf(now), a.failure
	if c.pauses.InitialInterval == 0 {
		c.pauses = backoff.ExponentialBackOff{InitialInterval: time.Second, RandomizationFactor: 0.2, Multiplier: 2, MaxInterval: time.Minute}
	}
	c.next, c.reminded, m.NotBefore, m.Address = now.Add(c.pauses.NextBackOff()), time.Time{}, a.notBefore, w.address()
	d.NextAttempt = max(api.TimeOf(c.next), api.TimeOf(a.notBefore))
	switch refusals := []int{http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity}; {
	case !slices.Contains(refusals, a.status) || !m.first(c.id):
		m.Refused = time.Time{}
	case m.Refused.IsZero():
		m.Refused = now
	case now.Sub(m.Refused) >= giveUpAfter:
		m.Outbox, m.Refused = m.Outbox[1:], time.Time{}
		w.noteDropped(1)
	}
}

func (m *memory) first(id string) bool { return len(m.Outbox) > 0 && m.Outbox[0].ID == id }

// forgetDelivered takes the last message that arrived out of the outbox. It is back there if that could not be committed.
func (w *watcher) forgetDelivered() {
	if m, d := &w.memory, &w.deliveries; m.first(w.courier.delivered) {
		m.Outbox, m.Refused, w.urgent = m.Outbox[1:], time.Time{}, true
		d.Sent, d.Failing, d.LastSuccess, d.NextAttempt = d.Sent+1, false, api.TimeOf(time.Now()), ""
	}
}

// finish ends a turn. It leaves what it can for the next, which may be another server's.
func (w *watcher) finish(ctx context.Context) {
	lost := errors.Is(context.Cause(ctx), errLeaseLost)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastCall+time.Second)
	defer cancel()
	if w.courier.answers != nil && !lost {
		w.awaitAnswer(ctx, lastCall)
	}
	if w.courier.answers != nil {
		w.courier.cancel()
		w.courier.answers = nil
	}
	if !lost && w.revision != 0 && (w.urgent || w.changed) {
		_ = w.commit(ctx) // or else the next turn does that work again
	}
}
