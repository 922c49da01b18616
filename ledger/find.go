package ledger

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go/jetstream"

	"jobledger/internal/archive"
	"jobledger/internal/objects"
	"jobledger/subjects"
)

// A found is the message that a look-up by subject gave. Nil is none.
type found struct{ message }

func (f *found) seq() uint64 {
	if f == nil {
		return 0
	}
	return f.Seq
}

// find returns the message on a job's subject. It looks in the stream first,
// since messages move from there to the archive.
func (l *Log) find(ctx context.Context, subject subjects.Subject) (*found, error) {
	if m, err := l.last(ctx, subject.String()); m != nil || err != nil {
		return m, err
	}
	past, err := l.past(ctx, l.store.Recent, subject.JID)
	if err != nil {
		return nil, err
	}
	return l.archived(ctx, past, subject)
}

// last returns the last message in the stream that matches filter.
func (l *Log) last(ctx context.Context, filter string) (*found, error) {
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	m, err := l.stream.GetLastMsgForSubject(limited, filter)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, unavailable(ctx, "look up a subject", err)
	}
	return &found{messageOf(m)}, nil
}

func (l *Log) archived(ctx context.Context, past archive.Past, subject subjects.Subject) (*found, error) {
	seq := past.Find(subject.String())
	if seq == 0 {
		return nil, nil
	}
	m, err := l.messageAt(ctx, seq)
	if err != nil {
		return nil, err
	}
	return &found{m}, nil
}

// past returns what the archive has of a job. Damage only hides part of that:
// a ledger goes on recording.
func (l *Log) past(ctx context.Context, manifest func(context.Context) (*archive.Manifest, error), jid string) (past archive.Past, _ error) {
	for {
		m, err := manifest(ctx)
		if err == nil {
			past, err = l.archive.Past(ctx, m, jid)
		}
		if errors.Is(err, objects.ErrDamaged) {
			l.met(err)
			return past, nil
		} else if !errors.Is(err, archive.ErrChanged) {
			return past, classify(ctx, "look in the archive", err)
		}
	}
}
