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
	answers, open := make(chan order), 0
	defer func() { go abandon(answers, open) }()
	var failure error
	for tries, failures := 0, 0; len(wanted) > 0 && tries < 16*len(replicas); tries++ {
		if open < len(replicas) {
			open++
			go func() {
				c, err := s.newConsumer(sel)
				answers <- order{c, err}
			}()
		}
		select {
		case <-ctx.Done():
			return placed, ctx.Err()
		case <-time.After(hedge):
		case o := <-answers:
			open--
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

// An order is the answer to a request for a consumer.
type order struct {
	*replicaConsumer
	err error
}

// abandon closes the consumers that are still being made.
func abandon(answers <-chan order, open int) {
	for range open {
		if late := <-answers; late.err == nil {
			late.close()
		}
	}
}
