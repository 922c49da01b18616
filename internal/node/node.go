// Package node assembles a running ledger on a data directory, and settles
// which of the processes that want the directory gets to run it.
//
// One process holds the owner lock, runs NATS and serves the socket; all others
// are its clients. `ledger serve` holds the serve lock as well. While it does,
// no command takes the directory, and one that has it gives it up.
package node

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"sync"
	"time"

	"jobledger/embedded"
	"jobledger/internal/checkpoint"
	"jobledger/internal/config"
	"jobledger/internal/datadir"
	"jobledger/internal/keeper"
	"jobledger/internal/merkle"
	"jobledger/internal/server"
	"jobledger/jid"
	"jobledger/ledger"
	"jobledger/projections"
	"jobledger/projections/job"
	"jobledger/projections/load"
	"jobledger/projections/topology"
)

// DefaultSilence is how long a minion may be silent before it is missing.
const DefaultSilence = 15 * time.Minute

// drainTime is how long a stopping node lets requests finish.
const drainTime = 10 * time.Second

// A node is the owner of a directory: NATS, the views and the API.
type node struct {
	logger  *slog.Logger
	nats    *embedded.Server
	views   *projections.Store
	api     *server.Server
	endLife context.CancelFunc
	servers []*http.Server
	serving sync.WaitGroup
	failed  chan error
}

// start fails with [embedded.ErrLocked] if the directory has an owner.
func start(ctx context.Context, dir string, opts embedded.Options, closer job.Closer, policy keeper.Policy) (_ *node, err error) {
	life, endLife := context.WithCancel(context.Background())
	n := &node{logger: opts.Logger, endLife: endLife, failed: make(chan error, 2)}
	defer func() {
		if err != nil {
			err = errors.Join(err, n.close())
		}
	}()
	if n.nats, err = embedded.Start(dir, opts); err != nil {
		return nil, err
	}
	rules, err := config.Recorded(dir)
	if err != nil {
		return nil, err
	}
	n.logger.Info("redaction rules beside the defaults",
		"keys", len(rules.Keys), "values", len(rules.Values), "arguments", len(rules.Arguments), "results", len(rules.Results))
	log, err := ledger.Open(ctx, n.nats.JetStream(), ledger.Options{Redaction: rules})
	if err != nil {
		return nil, err
	}
	jids, err := jid.Open(ctx, n.nats.JetStream(), jid.Options{})
	if err != nil {
		return nil, err
	}
	views := []projections.View{load.View, job.View, topology.View, merkle.View}
	n.views, err = projections.Open(filepath.Join(dir, datadir.Views), log, projections.Options{Views: views, Logger: n.logger})
	if err != nil {
		return nil, err
	}
	signer, err := checkpoint.LoadSigner(dir)
	if err != nil {
		return nil, err
	}
	socket, err := datadir.Listen(dir)
	if err != nil {
		return nil, err
	}
	closer.Log, closer.Store = log, n.views
	k := &keeper.Keeper{Policy: policy, Log: log, Views: n.views, Signer: signer, Logger: n.logger}
	n.serving.Go(func() { k.Run(life) })
	n.api = server.New(life, server.Parts{JIDs: jids, Closer: closer, Keeper: k, Views: views, Logger: n.logger})
	n.serve(socket, n.api)
	return n, nil
}

func (n *node) serve(l net.Listener, h http.Handler) {
	s := &http.Server{
		Handler:           h,
		ReadHeaderTimeout: 10 * time.Second,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(n.logger.Handler(), slog.LevelWarn),
	}
	// Shutdown would wait five seconds for a connection that never said anything.
	var silent sync.Map
	s.ConnState = func(c net.Conn, state http.ConnState) {
		if state == http.StateNew {
			silent.Store(c, nil)
		} else {
			silent.Delete(c)
		}
	}
	s.RegisterOnShutdown(func() {
		for c := range silent.Range {
			_ = c.(net.Conn).Close()
		}
	})
	n.servers = append(n.servers, s)
	n.serving.Go(func() { n.failed <- s.Serve(l) })
}

// close stops the node, and gives up the directory last.
func (n *node) close() (err error) {
	n.endLife()
	ctx, cancel := context.WithTimeout(context.Background(), drainTime)
	defer cancel()
	var draining sync.WaitGroup
	for _, s := range n.servers {
		draining.Go(func() {
			if s.Shutdown(ctx) != nil {
				_ = s.Close() // those callers try again
			}
		})
	}
	draining.Wait()
	n.serving.Wait() // also so that the socket is gone before the next owner makes its own
	if n.api != nil {
		n.api.Close()
	}
	if n.views != nil {
		err = n.views.Close()
	}
	if n.nats != nil {
		err = errors.Join(err, n.nats.Close())
	}
	return err
}
