package ledger

import (
	"context"
	"time"

	"github.com/nats-io/nats.go"

	"jobledger/internal/inside"
	"jobledger/internal/streams"
	"jobledger/subjects"
)

// Propose appends a change to the topology, as it is, unless the stream has one
// after the sequence seen: it then fails with [inside.ErrOvertaken].
//
// That guard ends at the archive's boundary, and an answer can be lost, so
// whether the change counts is for the view to say.
// Use [jobledger/projections/topology.Writer], which asks it.
func (l insider) Propose(ctx context.Context, change Value, seen uint64) error {
	if l.backup != nil {
		return errReadOnly
	}
	r := Record{Kind: subjects.Topology, Occurred: time.Now(), Origin: l.origin, Data: change}
	if err := r.check(); err != nil {
		return err
	}
	msg, err := l.draft(ctx, r, nil)
	if err != nil {
		return err
	}
	_, err = l.send(ctx, r, msg, func(ctx context.Context, r Record, msg *nats.Msg) (Receipt, error) {
		msg.Subject = r.home().String()
		unsure := false
		return persist(ctx, func() (Receipt, error) {
			last, err := l.last(ctx, msg.Subject)
			if err == nil && last.seq() <= seen {
				_, err = l.publish(ctx, msg, last.seq())
			}
			switch overtaken := last.seq() > seen || streams.Taken(err); {
			case overtaken && unsure:
				return Receipt{}, nil // perhaps by its own earlier attempt
			case overtaken:
				return Receipt{}, inside.ErrOvertaken
			}
			unsure = true
			return Receipt{}, err
		})
	})
	return err
}
