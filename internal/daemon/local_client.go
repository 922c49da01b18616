package daemon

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

	"jobledger/internal/pause"
	"jobledger/internal/storage/datadir"
)

const (
	poll = 20 * time.Millisecond
	// handoverTime covers one owner's stop and the next one's start.
	handoverTime = 45 * time.Second
)

// A LocalClient is a command's way into a data directory. It connects to whoever
// owns the directory, and becomes the owner itself while nobody does.
type LocalClient struct {
	dir    string
	logger *slog.Logger
	ctx    context.Context
	leave  context.CancelFunc

	mu sync.Mutex
	// disown ends our latest ownership, if any, and waits for that.
	disown func()
}

// NewLocalClient returns a visitor of dir. It touches nothing until it is dialled.
func NewLocalClient(dir string, logger *slog.Logger) *LocalClient {
	v := &LocalClient{dir: dir, logger: logger, disown: func() {}}
	v.ctx, v.leave = context.WithCancel(context.Background())
	return v
}

// Dial connects to the directory's socket.
func (v *LocalClient) Dial(ctx context.Context) (net.Conn, error) {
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
		case !errors.Is(err, datadir.ErrLocked):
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
func (v *LocalClient) takeOver() error {
	v.mu.Lock()
	defer v.mu.Unlock()
	if err := v.ctx.Err(); err != nil {
		return err
	}
	if v.serverWaits() {
		return fmt.Errorf("%s: %w", v.dir, datadir.ErrLocked)
	}
	cfg := Default
	cfg.Dir, cfg.Logger = v.dir, v.logger
	n, err := start(v.ctx, cfg)
	if err != nil {
		return err
	}
	owning, stop := context.WithCancel(v.ctx)
	closed := make(chan struct{})
	v.disown = func() { stop(); <-closed }
	go func() {
		defer close(closed)
		for owning.Err() == nil && !v.serverWaits() {
			pause.For(owning, 2*poll)
		}
		if err := n.close(); err != nil {
			v.logger.Warn("close the data directory", "error", err)
		}
	}()
	return nil
}

func (v *LocalClient) serverWaits() bool {
	lock := flock.New(filepath.Join(v.dir, datadir.ServeLock), flock.SetFlag(0))
	defer lock.Close()
	free, err := lock.TryRLock()
	return !free && err == nil
}

// Close gives up the directory, if the visitor has it. Other processes that
// were its clients find or become the next owner.
func (v *LocalClient) Close() {
	v.leave()
	v.Aside(func() {})
}

// Aside calls fn while the visitor does not have the directory.
func (v *LocalClient) Aside(fn func()) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.disown()
	fn()
}
