package ledger

import (
	"context"
	"time"

	"github.com/oklog/ulid/v2"

	"jobledger/subjects"
)

// NoteToken appends a map that says what became of a token. It must hold no secret.
// It adds nothing while the stream has a note of that name.
func (l insider) NoteToken(ctx context.Context, name ulid.ULID, occurred time.Time, note Value) error {
	if l.backup != nil {
		return errReadOnly
	}
	_, err := l.appendNamed(ctx, subjects.Token, name, occurred, note)
	return err
}

// appendOwn appends one of the ledger's own events, on a new subject.
func (l *Log) appendOwn(ctx context.Context, kind subjects.Kind, data Value) (uint64, error) {
	return l.appendNamed(ctx, kind, ulid.Make(), time.Now(), data)
}

func (l *Log) appendNamed(ctx context.Context, kind subjects.Kind, name ulid.ULID, occurred time.Time, data Value) (uint64, error) {
	record := Record{Kind: kind, Occurred: occurred, Origin: l.origin, Data: data}
	if err := record.check(); err != nil {
		return 0, err
	}
	msg, err := encode(ctx, record, nil)
	if err != nil {
		return 0, err
	}
	subject := subjects.Subject{Kind: kind, Variant: name.String()}
	return persist(ctx, func() (uint64, error) {
		seq, _, err := l.claim(ctx, subject, msg)
		return seq, err
	})
}
