// Package daemon assembles a running ledger on a data directory, and settles
// which of the processes that want the directory gets to run it.
//
// One process holds the owner lock, runs NATS or connects to it, and serves the
// socket; all others are its clients. `ledger serve` holds the serve lock as well.
// While it does, no command takes the directory, and one that has it gives it up.
package daemon

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"jobledger/internal/api/server"
	"jobledger/internal/auth"
	"jobledger/internal/daemon/maintenance"
	"jobledger/internal/history"
	"jobledger/internal/notify"
	"jobledger/internal/storage/datadir"
	"jobledger/internal/storage/eventlog"
	"jobledger/internal/storage/format"
	"jobledger/internal/storage/streams"
	"jobledger/jid"
	"jobledger/ledger"
	"jobledger/projections"
	"jobledger/projections/job"
	"jobledger/projections/load"
	"jobledger/projections/states"
	"jobledger/projections/topology"
)

// drainTime is how long a stopping node lets requests finish.
const drainTime = 10 * time.Second

// Views are all that a server folds.
var Views = []projections.View{load.View, job.View, states.View, topology.View, history.TreeView, history.BlocksView}

// A node is the owner of a directory: NATS, the views and the API.
type node struct {
	logger    *slog.Logger
	nats      *natsBackend
	port      *natsPort
	storage   *eventlog.Log
	views     *projections.Store
	tokens    *auth.Store
	rules     *redactionPolicy
	peers     *peerGroup // nil if it is embedded
	notifier  *notify.Notifier
	api       *server.Server
	life      context.Context
	endLife   context.CancelFunc
	listeners []*listener
	serving   sync.WaitGroup
}

// start fails with [datadir.ErrLocked] if the directory has an owner.
func start(ctx context.Context, cfg Config) (_ *node, err error) {
	life, endLife := context.WithCancel(context.Background())
	n := &node{logger: cfg.Logger, life: life, endLife: endLife, port: &natsPort{life: life, decided: make(chan struct{})}}
	defer func() {
		if err != nil {
			err = errors.Join(err, n.close())
		}
	}()
	if n.nats, err = openNATS(ctx, cfg, n.port); err != nil {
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
	// The release before kept no list of revocations, and believed the bucket. Waiting
	// for the list would keep Salt out for as long as it takes to read the whole log.
	if slices.ContainsFunc(n.views.Views(), func(v projections.ViewStatus) bool { return v.StandIn != 0 }) {
		n.tokens.BelieveBucket()
	}
	n.storage.CheckAgainst(history.TreeCheck(n.views))
	issued, err := n.storage.Bucket(ctx, streams.JIDBucket)
	if err != nil {
		return nil, err
	}
	signer, err := format.LoadSigner(cfg.Dir)
	if err != nil {
		return nil, err
	}
	maintainer := &maintenance.Maintainer{
		Policy: cfg.Policy, Log: log, Storage: n.storage, JIDs: jids, Tokens: n.tokens, Views: n.views, Signer: signer, Logger: n.logger,
		Dir: cfg.Dir, Describe: cfg.describe,
	}
	n.notifier, err = notify.Open(ctx, notify.Parts{
		Receivers: cfg.Receivers, Log: log, Storage: n.storage, Views: n.views, Status: maintainer.Latest,
		SilentAfter: cfg.SilentAfter, PageURL: cfg.PageURL, Holder: cfg.holder(), Logger: n.logger,
	})
	if err != nil {
		return nil, refusal(err)
	}
	maintainer.Checker = maintenance.NewChecker(cfg.Check, n.storage, n.logger, append(n.notifier.Streams(), issued.Part(), n.tokens.Part())...)
	if s := n.nats.server; s != nil {
		maintainer.Room, maintainer.Failure, maintainer.Mend = n.nats.room, s.Failure, s.Mend
	} else {
		if err := n.join(cfg, signer.PublicKey); err != nil {
			return nil, err
		}
		maintainer.OnOutage, maintainer.Differences = n.nats.cluster.Move, n.peers.Differences
	}
	socket, err := datadir.Listen(cfg.Dir)
	if err != nil {
		return nil, err
	}
	n.serving.Go(func() { maintainer.Run(life) })
	timeouts := job.Timeouts{Log: log, Store: n.views, Silence: cfg.Silence, ProbeRetries: cfg.ProbeRetries}
	n.api = server.New(life, server.Parts{JIDs: jids, Timeouts: timeouts, SilentAfter: cfg.SilentAfter, Storage: n.storage, Signer: signer, Maintenance: maintainer, Views: Views, Tokens: n.tokens, Notifier: n.notifier, Redact: n.addRedaction, Memory: int64(cfg.Memory), Logger: n.logger})
	// The socket's callers need no token.
	n.listeners = append(n.listeners, newListener(socket, n.api, n.logger, func(ctx context.Context, conn net.Conn) context.Context {
		if cfg.SocketGroup == "" || datadir.FromOwner(conn) {
			return server.Trust(ctx, auth.Admin)
		}
		return server.Trust(ctx, auth.Write)
	}))
	return n, nil
}

func (n *node) openStreams(ctx context.Context, cfg Config) (*ledger.Log, *jid.Allocator, error) {
	configured, err := RecordedRedaction(cfg.Dir)
	if err != nil {
		return nil, nil, err
	}
	js := n.nats.js
	if n.storage, err = eventlog.Open(ctx, js, eventlog.Options{Replicas: n.nats.replicas}); err != nil {
		return nil, nil, refusal(err)
	}
	log, err := ledger.New(n.storage, ledger.Options{Redaction: configured, Room: n.nats.room})
	if err != nil {
		return nil, nil, err
	}
	jids, err := jid.Open(ctx, js, jid.Options{Replicas: log.Replicas()})
	if err == nil {
		n.tokens, err = auth.Open(ctx, n.storage)
	}
	if err == nil {
		n.rules, err = openRedaction(ctx, n.storage, log, cfg)
	}
	if err != nil {
		return nil, nil, refusal(err)
	}
	n.tokens.KeepRevocationsIn(filepath.Join(cfg.Dir, datadir.Revoked), func(id string) {
		if id == auth.IDOf(cfg.adminToken) {
			n.port.shut()
		}
	})
	inForce := n.rules.InForce()
	n.logger.Info("the log is open", "replicas", log.Replicas(), slog.Group("redaction_rules",
		"keys", len(inForce.Keys), "values", len(inForce.Values), "arguments", len(inForce.Arguments), "results", len(inForce.Results)))
	return log, jids, nil
}

// close stops the node, and gives up the directory last.
func (n *node) close() (err error) {
	n.endLife()
	var draining sync.WaitGroup
	for _, l := range n.listeners {
		draining.Go(l.close) // also so that the socket is gone before the next owner makes its own
	}
	draining.Wait()
	n.serving.Wait()
	if n.views != nil {
		err = n.views.Close()
	}
	if n.nats != nil {
		err = errors.Join(err, n.nats.close())
	}
	return err
}
