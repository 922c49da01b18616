package ledger

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/event"
	"jobledger/internal/storage/eventlog"
	"jobledger/subjects"
)

// Append stores r without its secrets (see [Redaction]), and without its result
// if the job is marked nocache. A publish that has the shape of a return is
// stored as that return, so it never replaces the real publish.
//
// It fails with [ErrInvalid], [ErrLimit], [ErrFull] or [ErrUnavailable].
func (l *Log) Append(ctx context.Context, r Record) (Receipt, error) {
	d, err := l.prepare(ctx, r)
	if err != nil {
		return Receipt{}, err
	}
	if d.Kind == subjects.NoCache {
		defer time.Sleep(markerLag)
	}
	return l.write(ctx, d)
}

// prepare checks a record, redacts it and encodes it.
func (l *Log) prepare(ctx context.Context, r Record) (*eventlog.Draft, error) {
	if err := l.storage.Writable(); err != nil {
		return nil, err
	}
	if r.Kind.OfLedger() || r.Kind == subjects.Topology {
		return nil, fmt.Errorf("%w: only the ledger itself writes the kind %s", ErrInvalid, r.Kind)
	}
	r.Origin = cmp.Or(r.Origin, l.storage.Origin())
	if r.Occurred.IsZero() {
		r.Occurred = time.Now()
	}
	if len(r.Data) == 0 && r.Kind == subjects.NoCache {
		r.Data = msgpack.Only(nil)
	}
	r = r.Decoded()
	if p := r.Payload(); r.Kind == subjects.Publish && p.Minion != "" && p.Value != nil {
		r.Kind, r.Minion = subjects.Return, p.Minion
	}
	if err := r.Check(); err != nil {
		return nil, err
	}
	r, redacted, err := l.redact(ctx, r)
	if err == nil && redacted != nil {
		err = event.CheckData(r.Data) // a mask can be longer than its secret
	}
	if err != nil {
		return nil, err
	}
	return l.draft(ctx, r, redacted)
}

// draft encodes a record, if there is room for it.
func (l *Log) draft(ctx context.Context, r Record, redacted []string) (*eventlog.Draft, error) {
	if err := l.room(len(r.Data)); err != nil {
		return nil, err
	}
	return l.storage.Draft(ctx, r, redacted)
}

// write stores a draft, unless it is a duplicate.
func (l *Log) write(ctx context.Context, d *eventlog.Draft) (Receipt, error) {
	return l.storage.Write(ctx, d, func(claim eventlog.Claim) (Receipt, error) { return l.dedupe(ctx, d.Record, claim) })
}
