package node

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"jobledger/embedded"
	"jobledger/internal/datadir"
	"jobledger/internal/pause"
)

const (
	poll = 20 * time.Millisecond
	// handoverTime covers one owner's stop and the next one's start.
	handoverTime = 45 * time.Second
)

// A Visitor is a command's way into a data directory. It connects to whoever
// owns the directory, and becomes the owner itself while nobody does.
type Visitor struct {
	dir    string
	logger *slog.Logger
	ctx    context.Context
	leave  context.CancelFunc

	mu    sync.Mutex
	owned chan struct{} // closed when our latest ownership has ended
}

// Visit returns a visitor of dir. It touches nothing until it is dialled.
func Visit(dir string, logger *slog.Logger) *Visitor {
	v := &Visitor{dir: dir, logger: logger}
	v.ctx, v.leave = context.WithCancel(context.Background())
	return v
}

// Dial connects to the directory's socket.
func (v *Visitor) Dial(ctx context.Context) (net.Conn, error) {
	deadline := time.Now().Add(handoverTime)
	for {
		conn, err := datadir.Dial(ctx, filepath.Join(v.dir, datadir.Socket))
		if err == nil {
			return conn, nil
		}
		if errors.Is(err, fs.ErrPermission) {
			return nil, fmt.Errorf("data directory %s is closed to you: run as its owner, or use --server and LEDGER_TOKEN", v.dir)
		}
		switch err := v.takeOver(); {
		case err == nil:
		case !errors.Is(err, embedded.ErrLocked):
			return nil, err
		case time.Now().After(deadline):
			return nil, fmt.Errorf("%w and has not opened its socket in %s: wait for it, or stop it", err, handoverTime)
		case !pause.For(ctx, poll):
			return nil, ctx.Err()
		}
	}
}

// takeOver starts a node, and keeps it until a server wants the directory or
// the visitor leaves.
func (v *Visitor) takeOver() error {
	v.mu.Lock()
	defer v.mu.Unlock()
	if err := v.ctx.Err(); err != nil {
		return err
	}
	if v.serverWaits() {
		return fmt.Errorf("%s: %w", v.dir, embedded.ErrLocked)
	}
	n, err := start(v.ctx, v.dir, embedded.Options{Logger: v.logger})
	if err != nil {
		return err
	}
	owned := make(chan struct{})
	v.owned = owned
	go func() {
		defer close(owned)
		for v.ctx.Err() == nil && !v.serverWaits() {
			pause.For(v.ctx, 2*poll)
		}
		if err := n.close(); err != nil {
			v.logger.Warn("close the data directory", "error", err)
		}
	}()
	return nil
}

func (v *Visitor) serverWaits() bool {
	lock := flock.New(filepath.Join(v.dir, datadir.ServeLock), flock.SetFlag(0))
	defer lock.Close()
	free, err := lock.TryRLock()
	return !free && err == nil
}

// Close gives up the directory, if the visitor has it. Other processes that
// were its clients find or become the next owner.
func (v *Visitor) Close() {
	v.leave()
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.owned != nil {
		<-v.owned
	}
}
