package ledger

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"time"

	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/event"
	"jobledger/internal/redact"
	"jobledger/internal/result"
	"jobledger/internal/storage/eventlog"
	"jobledger/internal/storage/format"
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

// A draft is a record that is ready to be stored.
type draft struct {
	*eventlog.Draft
	// given is the record as it came, and masked is true if its value has lost secrets since.
	given  *result.Payload
	masked bool
}

// prepare checks a record, redacts it and encodes it.
func (l *Log) prepare(ctx context.Context, r Record) (*draft, error) {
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
	given := r.Payload()
	r, redacted, err := l.redact(ctx, r)
	if err == nil && redacted != nil {
		err = event.CheckData(r.Data) // a mask can be longer than its secret
	}
	if err != nil {
		return nil, err
	}
	value := r.Payload().Value
	d := &draft{given: given, masked: redacted != nil && value != nil && !bytes.Equal(value, given.Value)}
	d.Draft, err = l.encode(ctx, r, redacted)
	return d, err
}

// encode encodes a record, if there is room for it.
func (l *Log) encode(ctx context.Context, r Record, redacted []string) (*eventlog.Draft, error) {
	if err := l.room(len(r.Data)); err != nil {
		return nil, err
	}
	return l.storage.Draft(ctx, r, format.Masking{Paths: redacted, Rules: redact.Version})
}

// write stores a draft, unless it is a duplicate.
func (l *Log) write(ctx context.Context, d *draft) (Receipt, error) {
	receipt, err := l.storage.Write(ctx, d.Draft, func(claim eventlog.Claim) (Receipt, error) { return l.dedupe(ctx, d, claim) })
	receipt.Masked = d.masked && err == nil
	return receipt, err
}
