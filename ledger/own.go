package ledger

import (
	"context"
	"time"

	"github.com/oklog/ulid/v2"

	"jobledger/subjects"
)

// NoteToken appends a map that says what became of a token. It must hold no secret.
func (l insider) NoteToken(ctx context.Context, note Value) error {
	if l.backup != nil {
		return errReadOnly
	}
	_, err := l.appendOwn(ctx, subjects.Token, note)
	return err
}

// appendOwn appends one of the ledger's own events, on a new subject.
func (l *Log) appendOwn(ctx context.Context, kind subjects.Kind, data Value) (uint64, error) {
	record := Record{Kind: kind, Occurred: time.Now(), Origin: l.origin, Data: data}
	if err := record.check(); err != nil {
		return 0, err
	}
	msg, err := encode(ctx, record, nil)
	if err != nil {
		return 0, err
	}
	subject := subjects.Subject{Kind: kind, Variant: ulid.Make().String()}
	return persist(ctx, func() (uint64, error) {
		seq, _, err := l.claim(ctx, subject, msg)
		return seq, err
	})
}
