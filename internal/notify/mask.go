package notify

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"slices"

	"jobledger/internal/result"
	"jobledger/ledger"
)

// A source is a return in the log.
type source struct {
	Seq uint64 `json:"seq"`
	JID string `json:"jid"`
}

// mask withholds the words of a message that the views may have taken from a secret. That can be so if a
// NATS client published the source by itself, or if the source has since been redacted or removed.
// A text then stays only if the masked return has it word for word.
func (w *watcher) mask(ctx context.Context, m *message, erased []string) error {
	if m.Source.Seq == 0 {
		return nil
	}
	e, err := w.Log.Event(ctx, m.Source.Seq)
	if err != nil && !errors.Is(err, ledger.ErrNotFound) {
		return err
	}
	var clean ledger.Record
	if e.Data != nil && e.JID == m.Source.JID && !slices.Contains(erased, e.JID) {
		clean, err = w.Log.Mask(ctx, e.Record)
		switch {
		case errors.Is(err, ledger.ErrInvalid):
			clean = ledger.Record{}
		case err != nil || e.RedactedBy == 0 && bytes.Equal(clean.Data, e.Data):
			return err
		}
	}
	for _, text := range []*string{&m.Data.State, &m.Data.SLS, &m.Data.Name, &m.Data.Message} {
		if !bytes.Contains(clean.Data, []byte(*text)) {
			*text = result.Masked
		}
	}
	return nil
}

// maskAll is for after a redaction or an erasure, which must also reach what has not been sent yet.
func (w *watcher) maskAll(ctx context.Context, erased []string) error {
	for m := range w.memory.messages() {
		if err := w.mask(ctx, m, erased); err != nil {
			return err
		}
	}
	return nil
}

// messages yields all that are kept, at any stage.
func (m *memory) messages() iter.Seq[*message] {
	var all []*message
	for _, c := range m.Causes {
		all = append(all, &c.message)
	}
	for _, w := range m.Waves {
		all = append(all, &w.message)
	}
	for i := range m.Outbox {
		all = append(all, &m.Outbox[i])
	}
	return slices.Values(all)
}
