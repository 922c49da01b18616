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
	cancel context.CancelFunc

	mu sync.Mutex
	// release ends our latest ownership, if any, and waits for that.
	release func()
}

// NewLocalClient returns a client of dir. It touches nothing until it is dialled.
func NewLocalClient(dir string, logger *slog.Logger) *LocalClient {
	c := &LocalClient{dir: dir, logger: logger, release: func() {}}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c
}

// Dial connects to the directory's socket.
func (c *LocalClient) Dial(ctx context.Context) (net.Conn, error) {
	deadline := time.Now().Add(handoverTime)
	slow := time.AfterFunc(drainTime+5*time.Second, func() {
		c.logger.Warn("waiting for the directory's server, which may be starting or waiting for NATS")
	})
	defer slow.Stop()
	for {
		conn, err := datadir.Dial(ctx, filepath.Join(c.dir, datadir.Socket))
		if err == nil {
			return conn, nil
		}
		if errors.Is(err, fs.ErrPermission) {
			return nil, fmt.Errorf("data directory %s is closed to you: run as its owner, or use --server and LEDGER_TOKEN", c.dir)
		}
		switch err := c.takeOver(); {
		case err == nil:
		case !errors.Is(err, datadir.ErrLocked):
			return nil, err
		case time.Now().After(deadline):
			return nil, fmt.Errorf("%w and has not opened its socket in %s: it may be starting or waiting for NATS, so see its log", err, handoverTime)
		case !pause.For(ctx, poll):
			return nil, ctx.Err()
		}
	}
}

// takeOver starts a node, and keeps it until a server wants the directory or
// the client leaves.
func (c *LocalClient) takeOver() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.ctx.Err(); err != nil {
		return err
	}
	if c.serverWaits() {
		return fmt.Errorf("%s: %w", c.dir, datadir.ErrLocked)
	}
	cfg := Default
	cfg.Dir, cfg.Logger = c.dir, c.logger
	n, err := start(c.ctx, cfg)
	if err != nil {
		return err
	}
	owning, stop := context.WithCancel(c.ctx)
	closed := make(chan struct{})
	c.release = func() { stop(); <-closed }
	go func() {
		defer close(closed)
		for owning.Err() == nil && !c.serverWaits() {
			pause.For(owning, 2*poll)
		}
		if err := n.close(); err != nil {
			c.logger.Warn("close the data directory", "error", err)
		}
	}()
	return nil
}

func (c *LocalClient) serverWaits() bool {
	lock := flock.New(filepath.Join(c.dir, datadir.ServeLock), flock.SetFlag(0))
	defer lock.Close()
	free, err := lock.TryRLock()
	return !free && err == nil
}

// Close gives up the directory, if the client has it. Other processes that
// were its clients find or become the next owner.
func (c *LocalClient) Close() {
	c.cancel()
	c.WhileReleased(func() {})
}

// WhileReleased calls fn while the client does not have the directory.
func (c *LocalClient) WhileReleased(fn func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.release()
	fn()
}
