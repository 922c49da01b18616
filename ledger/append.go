package ledger

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"jobledger/internal/inside"
	"jobledger/internal/pack"
	"jobledger/internal/payload"
	"jobledger/subjects"
)

// An Outcome says what became of an appended record.
type Outcome string

// The outcomes of an append. None of them calls for sending the record again.
const (
	// Stored: the record is new.
	Stored Outcome = "stored"
	// Duplicate: the log had the record, or a fuller copy, and nothing was added.
	Duplicate Outcome = "duplicate"
	// Conflict: the record is new, and contradicts an earlier one, which stands.
	Conflict Outcome = "conflict"
	// Removed: the job was erased or has expired, and nothing was added. The
	// receipt has the sequence of that removal.
	Removed Outcome = "removed"
)

// A Receipt says where in the log a record is.
type Receipt struct {
	Seq     uint64
	Outcome Outcome
}

// A message leaves this much of the size limit to its headers.
const (
	maxMessage = 1 << 20
	headerRoom = 8 << 10
)

// Append stores r without its secrets (see [Redaction]), and without its result
// if the job is marked nocache. A publish that has the shape of a return is
// stored as that return, so it never replaces the real publish.
//
// It fails with [ErrInvalid], [ErrLimit], [ErrFull] or [ErrUnavailable].
func (l *Log) Append(ctx context.Context, r Record) (Receipt, error) {
	r, redacted, err := l.prepare(ctx, r)
	if err != nil {
		return Receipt{}, err
	}
	msg, err := l.draft(ctx, r, redacted)
	if err != nil {
		return Receipt{}, err
	}
	if r.Kind == subjects.NoCache {
		defer time.Sleep(markerLag)
	}
	return l.send(ctx, r, msg, l.place)
}

// draft makes r's message, if there is room for it.
func (l *Log) draft(ctx context.Context, r Record, redacted []string) (*nats.Msg, error) {
	if err := l.room(len(r.Data)); err != nil {
		return nil, err
	}
	return encode(ctx, r, redacted)
}

func (l *Log) fits(msg *nats.Msg) bool {
	return len(msg.Data) <= min(maxMessage, int(l.js.Conn().MaxPayload()))-headerRoom
}

// send has place publish r's message, with its body in the object store if it is large.
func (l *Log) send(ctx context.Context, r Record, msg *nats.Msg, place func(context.Context, Record, *nats.Msg) (Receipt, error)) (Receipt, error) {
	if l.fits(msg) {
		return place(ctx, r, msg)
	}

	p, err := l.putBody(ctx, r.home().String(), rand.Text(), msg.Data)
	if err != nil {
		return Receipt{}, err
	}
	msg.Header.Set(headerBody, "object")
	if msg.Data, err = ValueOf(p); err != nil {
		return Receipt{}, err
	}
	msg.Header.Set(headerSeal, l.seal(r.home().String(), msg.Data))
	// After an error the event may exist, so its body has to stay.
	receipt, err := place(ctx, r, msg)
	if receipt.Outcome == Duplicate || receipt.Outcome == Removed || errors.Is(err, inside.ErrOvertaken) {
		l.dropBody(ctx, p)
	}
	return receipt, err
}

// prepare returns r as it will be stored, and the paths that were withheld.
func (l *Log) prepare(ctx context.Context, r Record) (Record, []string, error) {
	switch {
	case l.backup != nil:
		return r, nil, errReadOnly
	case r.Kind.Removes(), r.Kind == subjects.Topology, r.Kind == subjects.Token, r.Kind == subjects.Gap:
		return r, nil, fmt.Errorf("%w: only the ledger itself writes the kind %s", ErrInvalid, r.Kind)
	}
	r.Origin = cmp.Or(r.Origin, l.origin)
	if r.Occurred.IsZero() {
		r.Occurred = time.Now()
	}
	if len(r.Data) == 0 && r.Kind == subjects.NoCache {
		r.Data = pack.Only(nil)
	}
	if id := pack.Text(r.Data.Get("id")); r.Kind == subjects.Publish && id != "" && payload.IsReturn(r.Data) {
		r.Kind, r.Minion = subjects.Return, id
	}
	if err := r.check(); err != nil {
		return r, nil, err
	}
	var redacted []string
	var err error
	if r.Data, redacted, err = l.withhold(ctx, r); err == nil && redacted != nil {
		err = checkData(r.Data) // a mask can be longer than its secret
	}
	return r, redacted, err
}
