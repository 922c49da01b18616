package daemon

import (
	"context"
	"errors"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"jobledger/embedded"
	"jobledger/internal/api"
	"jobledger/internal/auth"
	"jobledger/internal/storage/datadir"
	"jobledger/internal/storage/streams"
)

// A natsBackend is a node's NATS, and its hold on the directory.
type natsBackend struct {
	js       jetstream.JetStream
	replicas int
	close    func() error
	// It has either a cluster, or a server and its room.
	cluster *streams.Cluster
	server  *embedded.Server
	room    func(size int) error
}

func openNATS(ctx context.Context, cfg Config, port *natsPort) (*natsBackend, error) {
	if cfg.Cluster.URLs == "" {
		s, err := embedded.Start(cfg.Dir, embedded.Options{
			SyncInterval: cfg.SyncInterval, Listen: cfg.NATSListen, Token: cfg.adminToken, Allow: port.allow, Logger: cfg.Logger,
		})
		if err != nil {
			return nil, err
		}
		port.server = s
		// After a write that has failed NATS has to start again, so the ledger refuses
		// first. What is left is for the views, and for making room.
		room := func(size int) error { return datadir.CheckRoom(cfg.Dir, cfg.MinFree, size) }
		return &natsBackend{js: s.JetStream(), close: s.Close, server: s, room: room}, nil
	}
	lock, err := datadir.Claim(cfg.Dir, datadir.Cluster)
	if err != nil {
		return nil, err
	}
	conn, err := streams.Connect(ctx, cfg.Cluster, cfg.Logger)
	if err != nil {
		return nil, errors.Join(err, lock.Unlock())
	}
	b := &natsBackend{js: conn.JetStream(), replicas: cfg.Replicas, cluster: conn, close: func() error {
		conn.Close()
		return lock.Unlock()
	}}
	if b.replicas == 0 && conn.Clustered() {
		b.replicas = 3
	}
	if err := conn.CheckSync(ctx, cfg.Cluster, b.replicas, filepath.Join(cfg.Dir, datadir.Synced), cfg.Logger); err != nil {
		return nil, errors.Join(err, b.close())
	}
	return b, nil
}

// refusal marks the failures to open the streams that only an operator can mend.
func refusal(err error) error {
	if streams.NotClustered(err) {
		return api.Errorf(api.Invalid, "%v: give --replicas 1, or make the NATS servers a cluster", err)
	} else if errors.Is(err, streams.ErrUnsafe) {
		return api.Errorf(api.Invalid, "%v, as with nats stream edit", err)
	}
	return err
}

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
