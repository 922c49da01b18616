package streams

import (
	"context"
	"strings"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// An electionWatcher is a JetStream that hears when a stream has a new leader.
type electionWatcher struct {
	jetstream.JetStream

	mu sync.Mutex
	// term ends at the next election.
	term context.Context
	end  context.CancelFunc
}

// watchElections returns js, on which [Ask] repeats its request as soon as one of the
// ledger's streams has a new leader. It would else wait out its [Attempt] on the old one.
func watchElections(js jetstream.JetStream) (jetstream.JetStream, error) {
	w := &electionWatcher{JetStream: js}
	w.term, w.end = context.WithCancel(context.Background())
	_, err := js.Conn().Subscribe("$JS.EVENT.ADVISORY.STREAM.LEADER_ELECTED.*", func(m *nats.Msg) {
		if !strings.Contains(m.Subject, "LEDGER") { // the account may have other streams
			return
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		w.end()
		w.term, w.end = context.WithCancel(context.Background())
	})
	return w, err
}

// untilElection returns a context that also ends at the next election, if js hears of those.
func untilElection(ctx context.Context, js jetstream.JetStream) (context.Context, context.CancelFunc) {
	w, ok := js.(*electionWatcher)
	if !ok {
		return ctx, func() {}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(w.term, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}
