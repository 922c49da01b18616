package notify

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"jobledger/internal/result"
	"jobledger/ledger"
	"jobledger/projections/job"
	"jobledger/projections/states"
)

// A source is a return in the log.
type source struct {
	Seq uint64 `json:"seq"`
	JID string `json:"jid"`
}

// mask withholds the words of a new message that the views may have taken from a secret. That can be
// so if a NATS client published its source by itself.
func (w *watcher) mask(ctx context.Context, m *message) error {
	if m.Source.Seq == 0 {
		return nil
	}
	e, clean, err := w.readSource(ctx, m.Source)
	if err == nil && (clean == nil || !bytes.Equal(clean, e.Data)) {
		m.keepOnly(clean)
	}
	return err
}

// readSource returns a return, and its data as the rules would mask it. That is nil if the return is gone.
func (w *watcher) readSource(ctx context.Context, s source) (ledger.Event, []byte, error) {
	e, err := w.Log.Event(ctx, s.Seq)
	var clean ledger.Record
	if err == nil && e.Data != nil && e.JID == s.JID {
		clean, err = w.Log.Mask(ctx, e.Record)
	}
	if errors.Is(err, ledger.ErrNotFound) || errors.Is(err, ledger.ErrInvalid) {
		return e, nil, nil
	}
	return e, clean.Data, err
}

// keepOnly withholds each text that some masked data does not have word for word.
func (m *message) keepOnly(clean []byte) {
	for _, text := range []*string{&m.Data.State, &m.Data.SLS, &m.Data.Name, &m.Data.Message} {
		if !bytes.Contains(clean, []byte(*text)) {
			*text = result.Masked
		}
	}
	for _, r := range []**result.Revision{&m.Data.Revision, &m.Data.PassedRevision, &m.Data.FixedRevision} {
		if *r != nil && (!bytes.Contains(clean, []byte((*r).States.Commit)) || !bytes.Contains(clean, []byte((*r).Pillar.Commit))) {
			*r = nil
		}
	}
}

// purge takes out of all that has not been sent what a redaction or an erasure has taken out of the log.
func (w *watcher) purge(ctx context.Context, redacted bool, erased []string) error {
	examples, err := w.followCauses(ctx, time.Now())
	if err != nil {
		return err
	}
	purgeOne := func(m *message) (touched bool, _ error) {
		if slices.Contains(erased, m.Source.JID) {
			m.keepOnly(nil)
			m.Data.Users = nil
			return true, nil
		} else if !redacted {
			return false, nil
		}
		m.Data.Users = nil // those are from other events
		if m.Source.Seq == 0 {
			return false, nil
		}
		e, clean, err := w.readSource(ctx, m.Source)
		touched = err == nil && (clean == nil || e.RedactedBy != 0)
		if touched {
			m.keepOnly(clean)
		}
		return touched, err
	}
	for _, next := range w.memory.Waves {
		if _, err := purgeOne(&next.message); err != nil {
			return err
		}
	}
	for i := range w.memory.Outbox {
		if _, err := purgeOne(&w.memory.Outbox[i]); err != nil {
			return err
		}
	}
	for _, c := range w.memory.Causes {
		touched, err := purgeOne(&c.message)
		if f, holds := examples[c]; touched && holds && !f.Blocked {
			err = w.reword(ctx, c, f)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// reword gives a cause the words that the views now have for one of its failures.
func (w *watcher) reword(ctx context.Context, c *cause, f states.Failure) error {
	seq, err := job.ReturnSeq(ctx, w.Views, f.JID, f.Minion)
	if err != nil || seq == 0 {
		return err
	}
	m := c.message
	m.Source, m.Data.State, m.Data.SLS, m.Data.Message = source{seq, f.JID}, f.State, f.Source, f.Message
	if err := w.mask(ctx, &m); err != nil {
		return err
	}
	c.message = m
	return nil
}
