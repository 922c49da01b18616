// Package projections folds the log into views, and keeps them in a local
// store. The views themselves are in the packages below this one.
//
// The store is disposable: it rebuilds itself from the log when it is missing,
// damaged, or built from another log.
package projections

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"jobledger/internal/pause"
	"jobledger/ledger"
)

// Options configure a [Store].
type Options struct {
	Views []View
	// Logger is told of rebuilds and of events that are set aside.
	Logger *slog.Logger
}

// A Store keeps views up to date with a log. It is safe for concurrent use.
type Store struct {
	dir    string
	log    *ledger.Log
	views  []View
	logger *slog.Logger
	lock   *flock.Flock
	stop   context.CancelFunc
	done   chan struct{}
	// through is where a store of the past stops, and nil in any other.
	through *uint64

	mu       sync.Mutex
	runner   *runner
	replaced chan struct{} // closed when runner changes
	rebuild  bool          // the next runner starts from nothing
}

// Open starts to fold log into the store in dir, and returns at once: reads
// wait for the fold. One process at a time may have a directory open.
func Open(dir string, log *ledger.Log, opts Options) (*Store, error) {
	return open(dir, log, opts, nil)
}

func open(dir string, log *ledger.Log, opts Options, through *uint64) (*Store, error) {
	s := &Store{
		through: through,
		dir:     dir, log: log, views: slices.Clone(opts.Views),
		logger:   cmp.Or(opts.Logger, slog.New(slog.DiscardHandler)),
		lock:     flock.New(filepath.Join(dir, "lock")),
		done:     make(chan struct{}),
		replaced: make(chan struct{}),
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("open the view store: %w", err)
	}
	if ok, err := s.lock.TryLock(); !ok {
		return nil, fmt.Errorf("open the view store in %s: %w", dir, cmp.Or(err, errors.New("it is open elsewhere")))
	}
	abandoned, _ := filepath.Glob(filepath.Join(dir, pastPattern)) // by a crash
	for _, past := range abandoned {
		_ = os.RemoveAll(past) // the next start tries again
	}
	ctx, stop := context.WithCancel(context.Background())
	s.stop = stop
	if err := s.replaceRunner(ctx, nil); err != nil {
		stop()
		return nil, errors.Join(fmt.Errorf("open the view store in %s: %w", dir, err), s.lock.Unlock())
	}
	go s.supervise(ctx)
	return s, nil
}

func (s *Store) database() string { return filepath.Join(s.dir, "pebble") }

// supervise replaces each runner that ends, until the store is closed.
func (s *Store) supervise(ctx context.Context) {
	defer close(s.done)
	for {
		r, _ := s.current()
		started, cause := time.Now(), r.run()
		if ctx.Err() != nil {
			return
		}
		if !errors.Is(cause, errStale) {
			s.logger.Error("the views have stopped, and will start again", "error", cause)
			pause.For(ctx, time.Second)
		}
		// A fault that each rebuild meets again must not make a busy loop.
		pause.For(ctx, 100*time.Millisecond-time.Since(started))
		for err := s.replaceRunner(ctx, cause); err != nil; err = s.replaceRunner(ctx, cause) {
			s.logger.Error("cannot open the view store", "error", err)
			if !pause.For(ctx, time.Second) {
				return
			}
		}
	}
}

// replaceRunner opens the database again, and empties it if cause, an operator
// or a failure to open it calls for that.
func (s *Store) replaceRunner(ctx context.Context, cause error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var next *runner
	if _, differs := errors.AsType[divergence](cause); differs && !s.rebuild {
		s.noteDivergence(cause)
	}
	ahead, redated := misdated(cause)
	if redated {
		s.logger.Warn("folding the log again", "reason", cause)
	}
	if !s.rebuild && (redated || !errors.Is(cause, errStale)) {
		next, cause = s.newRunner(ctx, ahead)
	}
	if next == nil {
		if !s.rebuild {
			s.logger.Warn("rebuilding the views from the log", "reason", cause)
		}
		err := errors.Join(os.RemoveAll(s.database()), os.MkdirAll(s.database(), 0o700))
		if err == nil {
			next, err = s.newRunner(ctx, ahead)
		}
		if err != nil {
			return err
		}
	}
	close(s.replaced)
	s.runner, s.replaced, s.rebuild = next, make(chan struct{}), false
	return nil
}

func (s *Store) current() (*runner, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.runner, s.replaced
}

// Rebuild throws the views away and waits until the log is folded again. Reads
// meanwhile wait too; appends go on. It accepts the log as it is, and so ends a
// [Store.Divergence].
func (s *Store) Rebuild(ctx context.Context) error {
	s.mu.Lock()
	if err := os.Remove(s.divergenceFile()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		s.logger.Warn("cannot forget that the log diverged", "error", err)
	}
	s.rebuild = true
	s.runner.stop(errStale)
	s.mu.Unlock()
	return s.Sync(ctx)
}

// Close stops the fold, and waits for queries that are running.
func (s *Store) Close() error {
	s.stop()
	<-s.done
	if err := s.lock.Unlock(); err != nil || s.through == nil {
		return err
	}
	return os.RemoveAll(s.dir)
}
