package eventlog

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"sync"

	"jobledger/internal/budget"
	"jobledger/internal/errs"
	"jobledger/internal/event"
	"jobledger/internal/storage/format"
	"jobledger/internal/storage/streams"
)

// Decode is [format.Decode] with what only the log can tell. An error means that the
// reader must try again or be upgraded.
func (l *Log) Decode(ctx context.Context, m format.Entry) (event.Event, error) {
	version := m.Get(format.HeaderFormat)
	var err error
	switch {
	case version != "" && version != strconv.Itoa(format.Version) && l.backup == nil:
		// A newer format counts only if the stream declares it too. Else any
		// publisher could stop every view with one header.
		_, err = l.info(ctx)
	case version != "" && m.PointsToObject():
		if m.Object, err = l.Body(ctx, m); streams.ObjectMissing(err) {
			return l.withoutBody(ctx, m, err)
		} else if errors.Is(err, errs.ErrInvalid) {
			err = nil // Decode says so
		}
	}
	if err != nil {
		return event.Event{}, fmt.Errorf("event %d: %w", m.Seq, err)
	}
	return format.Decode(m), nil
}

// withoutBody returns an event whose large body is gone: as a stub if a removal
// has taken that since the message was read, as it is now if a redaction has, as unreadable
// if it never had one, and else as lost.
func (l *Log) withoutBody(ctx context.Context, m format.Entry, cause error) (event.Event, error) {
	e := format.Decode(m)
	entries, err := l.archivedJob(ctx, l.archive.Manifest, e.JID)
	if err != nil {
		return event.Event{}, err
	}
	now, err := l.messageAt(ctx, m.Seq)
	if err != nil {
		return event.Event{}, err
	} else if now.Stub == nil && now.Replaces != nil && !bytes.Equal(now.Data, m.Data) {
		return l.Decode(ctx, now)
	}
	dangling, err := l.dangling(ctx, m)
	switch {
	case err != nil:
		return event.Event{}, err
	case entries.RemovedBy != 0:
		m.Stub = &format.Stub{Digest: m.Digest(), By: entries.RemovedBy, Occurred: format.OccurredOf(m, dangling)}
		return format.Decode(m), nil
	case dangling: // even while a replica is down, or any publisher could then stop the views
		e.Unreadable = "it points to a body that is not this event's"
		return e, nil
	case !errors.Is(cause, errs.ErrDamaged):
		return event.Event{}, fmt.Errorf("event %d: %w", m.Seq, cause)
	}
	e.Unreadable, e.Lost = cause.Error(), true
	l.noteDamage(fmt.Errorf("event %d: %w", m.Seq, cause))
	return e, nil
}

// inflating yields messages inflated. That takes as long as decoding them, so it is
// done beside the caller, a few ahead. The batch is the caller's again at the end.
func inflating(batch []format.Entry) iter.Seq[format.Entry] {
	if !slices.ContainsFunc(batch, format.Deflated) {
		return slices.Values(batch)
	}
	return func(yield func(format.Entry) bool) {
		ready, enough := make(chan format.Entry, 4), make(chan struct{})
		var worker sync.WaitGroup
		defer worker.Wait()
		defer close(enough)
		worker.Go(func() {
			for _, m := range batch {
				select {
				case ready <- format.Inflate(m):
				case <-enough:
					return
				}
			}
		})
		for range batch {
			if !yield(<-ready) {
				return
			}
		}
	}
}

// A decoder is [Log.Decode] or [Log.decodePatiently].
type decoder func(context.Context, format.Entry) (event.Event, error)

func decoded(ctx context.Context, messages iter.Seq2[format.Entry, error], decode decoder) iter.Seq2[event.Event, error] {
	return func(yield func(event.Event, error) bool) {
		for m, err := range messages {
			if err != nil {
				yield(event.Event{}, err)
				return
			} else if !yieldDecoded(ctx, m, decode, yield) {
				return
			}
		}
	}
}

// yieldDecoded holds the memory for an event until its reader has had it.
func yieldDecoded(ctx context.Context, m format.Entry, decode decoder, yield func(event.Event, error) bool) bool {
	release, err := budget.Pass(ctx, format.Weight(m))
	if err != nil {
		yield(event.Event{}, err)
		return false
	}
	defer release()
	e, err := decode(ctx, m)
	return yield(e, err) && err == nil
}

// decodePatiently outlasts outages of JetStream.
func (l *Log) decodePatiently(ctx context.Context, m format.Entry) (event.Event, error) {
	e, err := l.Decode(ctx, m)
	for errors.Is(err, errs.ErrUnavailable) && l.mayRetry(ctx) {
		e, err = l.Decode(ctx, m)
	}
	return e, err
}
