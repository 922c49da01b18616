package streams

import (
	"context"
	"time"

	"jobledger/internal/pause"
)

const (
	// hedge is how long a consumer is waited for before another is ordered beside it.
	hedge = 250 * time.Millisecond
	// unreachable is how many orders may go unanswered before a replica that has no consumer is given up.
	unreachable = 3
)

// consumeEach makes consumers until each current replica has one, since NATS lets no client choose.
// The leader may be in touch with a replica that this client cannot reach.
func (s *Stream) consumeEach(ctx context.Context, sel Selection, replicas []Replica) (map[string]*replicaConsumer, error) {
	placed, wanted := map[string]*replicaConsumer{}, map[string]bool{}
	for _, r := range replicas {
		if r.Current {
			wanted[r.Server] = true
		}
	}
	orders := &orders{answers: make(chan order)}
	defer orders.abandon()
	var failure error
	for tries, failures := 0, 0; len(wanted) > 0 && tries < 16*len(replicas); tries++ {
		if orders.open < len(replicas) {
			orders.add(s, sel)
		}
		select {
		case <-ctx.Done():
			return placed, ctx.Err()
		case <-time.After(hedge):
		case o := <-orders.answers:
			orders.open--
			switch {
			case o.err != nil && !Transient(o.err):
				return placed, o.err
			case o.err != nil:
				failure, failures = o.err, failures+1
				pause.For(ctx, 20*time.Millisecond)
			case wanted[o.server]:
				placed[o.server] = o.replicaConsumer
				delete(wanted, o.server)
			default:
				// NATS passes over a server that has yet to hear of the last consumer.
				o.close()
				pause.For(ctx, time.Duration(tries)*time.Millisecond)
			}
		}
		if failures >= unreachable && 2*len(placed) > len(replicas) {
			break
		}
	}
	if len(placed) == 0 {
		return placed, failure
	}
	return placed, nil
}

// orders are consumers that are being made.
type orders struct {
	answers chan order
	open    int
}

type order struct {
	*replicaConsumer
	err error
}

func (o *orders) add(s *Stream, sel Selection) {
	o.open++
	go func() {
		c, err := s.newConsumer(sel)
		o.answers <- order{c, err}
	}()
}

func (o *orders) abandon() {
	go func() {
		for range o.open {
			if late := <-o.answers; late.err == nil {
				late.close()
			}
		}
	}()
}
