package streams

import (
	"context"
	"strings"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// An attentive JetStream hears when a stream has a new leader.
type attentive struct {
	jetstream.JetStream

	mu sync.Mutex
	// term ends at the next election.
	term context.Context
	end  context.CancelFunc
}

// Attentive returns js, on which [Ask] repeats its request as soon as one of the
// ledger's streams has a new leader. It would else wait out its [Attempt] on the old one.
func Attentive(js jetstream.JetStream) (jetstream.JetStream, error) {
	a := &attentive{JetStream: js}
	a.term, a.end = context.WithCancel(context.Background())
	_, err := js.Conn().Subscribe("$JS.EVENT.ADVISORY.STREAM.LEADER_ELECTED.*", func(m *nats.Msg) {
		if !strings.Contains(m.Subject, "LEDGER") { // the account may have other streams
			return
		}
		a.mu.Lock()
		defer a.mu.Unlock()
		a.end()
		a.term, a.end = context.WithCancel(context.Background())
	})
	return a, err
}

// untilElection returns a context that also ends at the next election, if js hears of those.
func untilElection(ctx context.Context, js jetstream.JetStream) (context.Context, context.CancelFunc) {
	a, ok := js.(*attentive)
	if !ok {
		return ctx, func() {}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(a.term, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}
