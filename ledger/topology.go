package ledger

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"jobledger/internal/streams"
	"jobledger/subjects"
)

// ErrOvertaken reports that another change to the topology came first, and that
// nothing was appended.
var ErrOvertaken = errors.New("another change came first")

// Propose appends a change to the topology, as it is, unless the stream has one
// after the sequence seen: it then fails with [ErrOvertaken].
//
// That guard ends at the archive's boundary, so whether the change counts is for
// the view to say. Use [jobledger/projections/topology.Writer], which asks it.
func (l *Log) Propose(ctx context.Context, change Value, seen uint64) error {
	if l.backup != nil {
		return errReadOnly
	}
	r := Record{Kind: subjects.Topology, Occurred: time.Now(), Origin: l.origin, Data: change}
	if err := r.check(); err != nil {
		return err
	}
	_, err := l.write(ctx, r, nil, func(msg *nats.Msg) (Receipt, error) {
		msg.Subject = r.home().String()
		last, err := l.last(ctx, msg.Subject)
		if err != nil {
			return Receipt{}, err
		} else if last.seq() > seen {
			return Receipt{}, ErrOvertaken
		}
		limited, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		switch _, err := l.js.PublishMsg(limited, msg, jetstream.WithExpectLastSequencePerSubject(last.seq())); {
		case streams.Taken(err), streams.InFlight(err):
			return Receipt{}, ErrOvertaken
		case err != nil:
			return Receipt{}, unavailable(ctx, "append", err)
		}
		return Receipt{}, nil
	})
	return err
}
