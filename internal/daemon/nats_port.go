package daemon

import (
	"context"
	"sync/atomic"
	"time"

	"jobledger/embedded"
	"jobledger/internal/auth"
)

// A natsPort is the way into the embedded NATS for the token in admin.token, while that is active.
type natsPort struct {
	life context.Context
	// decided is closed once it is known how the token stands.
	decided chan struct{}
	ended   atomic.Bool
	server  *embedded.Server // nil on a cluster
}

// allow makes early clients wait: a NATS client that is refused gives up for good.
func (p *natsPort) allow() bool {
	select {
	case <-p.decided:
		return !p.ended.Load()
	case <-p.life.Done():
		return false
	}
}

// open lets clients in until their token expires.
func (p *natsPort) open(t auth.Token) {
	if t.State(time.Now()) != auth.Active {
		p.shut()
	} else if !t.Expires.IsZero() {
		expiry := time.AfterFunc(time.Until(t.Expires), p.shut)
		context.AfterFunc(p.life, func() { expiry.Stop() })
	}
	close(p.decided)
}

func (p *natsPort) shut() {
	p.ended.Store(true)
	if p.server != nil {
		p.server.DisconnectClients()
	}
}
