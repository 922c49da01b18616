// Package node assembles a running ledger on a data directory, and settles
// which of the processes that want the directory gets to run it.
//
// One process holds the owner lock, runs NATS or connects to it, and serves the
// socket; all others are its clients. `ledger serve` holds the serve lock as well.
// While it does, no command takes the directory, and one that has it gives it up.
package node

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"sync"
	"time"

	"jobledger/internal/api"
	"jobledger/internal/checkpoint"
	"jobledger/internal/cluster"
	"jobledger/internal/config"
	"jobledger/internal/datadir"
	"jobledger/internal/inside"
	"jobledger/internal/keeper"
	"jobledger/internal/merkle"
	"jobledger/internal/patrol"
	"jobledger/internal/peers"
	"jobledger/internal/rules"
	"jobledger/internal/server"
	"jobledger/internal/token"
	"jobledger/jid"
	"jobledger/ledger"
	"jobledger/projections"
	"jobledger/projections/job"
	"jobledger/projections/load"
	"jobledger/projections/topology"
)

// Config says how to run a ledger.
type Config struct {
	Dir string
	// Cluster, if it has URLs, takes the place of the embedded NATS.
	Cluster  cluster.Options
	Replicas int
	// SyncInterval, NATSListen and MinFree are for the embedded NATS. With a
	// MinFree of 0, the disk's size decides.
	SyncInterval time.Duration
	NATSListen   string
	MinFree      uint64

	// Listen is the API's address, or empty for none. Beyond loopback it needs
	// TLSCert and TLSKey, or Plaintext.
	Listen, TLSCert, TLSKey string
	Plaintext               bool
	// SocketGroup is a group that may use the socket as a master does.
	SocketGroup string
	// Memory is the bytes that the process may use, or 0 if that is not known.
	Memory uint64

	// Silence and ProbeRetries are those of [job.Closer].
	Silence      time.Duration
	ProbeRetries int
	keeper.Policy
	// Redaction, if not nil, replaces the rules that the directory records.
	Redaction *ledger.Redaction
	// RedactionStated is true if those are not merely left out. They can then replace restored rules.
	RedactionStated bool
	Logger          *slog.Logger

	// Started, if set, gets a link that signs in to the page, once that is served.
	Started func(link string)
	// Simulated and Backdate are those of [web.Parts].
	Simulated bool
	Backdate  func(time.Time) uint64

	adminToken      string
	replaceRestored bool
}

// Default is the configuration of an operator who says nothing.
var Default = Config{Silence: 15 * time.Minute, Policy: keeper.Default}

// drainTime is how long a stopping node lets requests finish.
const drainTime = 10 * time.Second

// Views are all that a server folds.
var Views = []projections.View{load.View, job.View, topology.View, merkle.View}

// A node is the owner of a directory: NATS, the views and the API.
type node struct {
	logger  *slog.Logger
	nats    *backend
	port    *port
	views   *projections.Store
	tokens  *token.Store
	rules   *rules.Set
	peers   *peers.Group // nil if it is embedded
	api     *server.Server
	life    context.Context
	endLife context.CancelFunc
	fronts  []*front
	serving sync.WaitGroup
}

// start fails with [datadir.ErrLocked] if the directory has an owner.
func start(ctx context.Context, cfg Config) (_ *node, err error) {
	life, endLife := context.WithCancel(context.Background())
	n := &node{logger: cfg.Logger, life: life, endLife: endLife, port: &port{life: life, decided: make(chan struct{})}}
	defer func() {
		if err != nil {
			err = errors.Join(err, n.close())
		}
	}()
	if n.nats, err = openBackend(ctx, cfg, n.port); err != nil {
		return nil, err
	}
	log, jids, err := n.openStreams(ctx, cfg)
	if err != nil {
		return nil, err
	}
	n.views, err = projections.Open(filepath.Join(cfg.Dir, datadir.Views), log, projections.Options{Views: Views, Logger: n.logger})
	if err != nil {
		return nil, err
	}
	log.Inside(inside.Key{}).Trust(merkle.Voucher(n.views))
	signer, err := checkpoint.LoadSigner(cfg.Dir)
	if err != nil {
		return nil, err
	}
	if cfg.Cluster.URLs != "" {
		if err := n.join(cfg, log, signer.PublicKey); err != nil {
			return nil, err
		}
	}
	socket, err := datadir.Listen(cfg.Dir)
	if err != nil {
		return nil, err
	}
	k := &keeper.Keeper{Policy: cfg.Policy, Log: log, Views: n.views, Signer: signer, Logger: n.logger, Room: n.nats.room, Failure: n.nats.failure, OnOutage: n.nats.move}
	if n.nats.server != nil {
		k.Mend = n.nats.server.Mend
	}
	k.Differences = n.differences
	k.Patrol = patrol.New(cfg.Check, log, n.logger, jids.Inside(inside.Key{}), n.tokens.Part())
	n.serving.Go(func() { k.Run(life) })
	closer := job.Closer{Log: log, Store: n.views, Silence: cfg.Silence, ProbeRetries: cfg.ProbeRetries}
	n.api = server.New(life, server.Parts{JIDs: jids, Closer: closer, Keeper: k, Views: Views, Tokens: n.tokens, Redact: n.redactAlso, Memory: int64(cfg.Memory), Logger: n.logger})
	n.serve(socket, n.api, func(conn net.Conn) token.Role {
		if cfg.SocketGroup == "" || datadir.FromOwner(conn) {
			return token.Admin
		}
		return token.Write
	})
	return n, nil
}

func (n *node) openStreams(ctx context.Context, cfg Config) (*ledger.Log, *jid.Allocator, error) {
	own, err := config.Recorded(cfg.Dir)
	if err != nil {
		return nil, nil, err
	}
	js, opts := n.nats.js, ledger.Options{Redaction: own, Replicas: n.nats.replicas, Room: n.nats.room}
	log, err := ledger.Open(ctx, js, opts)
	if err != nil {
		return nil, nil, refusal(err)
	}
	jids, err := jid.Open(ctx, js, jid.Options{Replicas: log.Replicas()})
	if err == nil {
		n.tokens, err = token.Open(ctx, js, log)
	}
	if err == nil {
		n.rules, err = rules.Open(ctx, js, log, cfg.Dir, cfg.replaceRestored)
	}
	if err != nil {
		return nil, nil, refusal(err)
	}
	n.tokens.Remember(filepath.Join(cfg.Dir, datadir.Revoked), func(id string) {
		if id == token.IDOf(cfg.adminToken) {
			n.port.shut()
		}
	})
	inForce := n.rules.InForce()
	n.logger.Info("the log is open", "replicas", log.Replicas(), slog.Group("redaction_rules",
		"keys", len(inForce.Keys), "values", len(inForce.Values), "arguments", len(inForce.Arguments), "results", len(inForce.Results)))
	return log, jids, nil
}

func invalid(format string, args ...any) error {
	return &api.Error{Kind: api.Invalid, Message: fmt.Sprintf(format, args...)}
}

// serve serves callers who need no token.
func (n *node) serve(l net.Listener, h http.Handler, role func(net.Conn) token.Role) {
	n.fronts = append(n.fronts, newFront(l, h, n.logger, func(ctx context.Context, conn net.Conn) context.Context {
		return server.Trust(ctx, role(conn))
	}))
}

// close stops the node, and gives up the directory last.
func (n *node) close() (err error) {
	n.endLife()
	var draining sync.WaitGroup
	for _, f := range n.fronts {
		draining.Go(f.close) // also so that the socket is gone before the next owner makes its own
	}
	draining.Wait()
	n.serving.Wait()
	if n.api != nil {
		n.api.Close()
	}
	if n.views != nil {
		err = n.views.Close()
	}
	if n.nats != nil {
		err = errors.Join(err, n.nats.close())
	}
	return err
}
