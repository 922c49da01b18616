package projections

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"

	"jobledger/internal/storage/datadir"
)

// A database is Pebble on a disk that may fill up. Its writes then wait for room,
// while reads go on: left to itself, it would retry without a pause, and panic.
type database struct {
	*pebble.DB
	dir    string
	lock   io.Closer
	logger *slog.Logger
	// A write that waits for room is never let go once the database is abandoned.
	opened, waiting, abandoned atomic.Bool
	// manifests counts those that Pebble has begun.
	manifests atomic.Int64
}

// room is what a flush needs.
const room = 1 << 20

func (d *database) awaitRoom() {
	if !d.opened.Load() {
		return // opening fails instead
	}
	d.logger.Warn("the disk is full, and the views wait for room", "dir", d.dir)
	d.waiting.Store(true)
	defer d.waiting.Store(false)
	for free := uint64(0); free < room || d.abandoned.Load(); free, _, _ = datadir.Space(d.dir) {
		time.Sleep(time.Second / 4)
	}
}

// close closes the database, or abandons one that is waiting for room.
func (d *database) close() error {
	closed := make(chan error, 1)
	go func() { closed <- d.Close() }()
	for {
		select {
		case err := <-closed:
			return errors.Join(err, d.lock.Close())
		case <-time.After(time.Second / 4):
			if d.waiting.Load() {
				d.abandoned.Store(true)
				return d.lock.Close()
			}
		}
	}
}

// openDatabase opens Pebble, and calls damaged when it finds its files broken
// or gone.
//
// There is no write-ahead log: the ledger is that. A crash loses the commits
// since the last flush, each with its position, and they are folded again.
func openDatabase(dir string, logger *slog.Logger, damaged func(error)) (_ *database, err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	lock, err := pebble.LockDirectory(dir, vfs.Default)
	if err != nil {
		return nil, err
	}
	d := &database{dir: dir, lock: lock, logger: logger}
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("%v", p)
		}
		if err != nil {
			_ = lock.Close() // the failure says more
		}
	}()
	opts := &pebble.Options{
		FS:                  vfs.OnDiskFull(vfs.Default, d.awaitRoom),
		Lock:                lock,
		DisableWAL:          true,
		CacheSize:           64 << 20,
		MemTableSize:        16 << 20,
		FormatMajorVersion:  pebble.FormatNewest,
		Logger:              pebbleLog{logger},
		MaxManifestFileSize: 1, // as soon as Pebble will, for renewManifest
		EventListener: &pebble.EventListener{
			ManifestCreated: func(pebble.ManifestCreateInfo) { d.manifests.Add(1) },
			DataCorruption:  func(info pebble.DataCorruptionInfo) { damaged(info.Details) },
			BackgroundError: func(err error) {
				if errors.Is(err, fs.ErrNotExist) || pebble.IsCorruptionError(err) {
					damaged(err)
				} else {
					logger.Warn("view store", "error", err.Error()) // without its stack
				}
			},
		},
	}
	// Below the first level, a block gets zstd if that saves a fifth, as it does of diffs. Indexes stay quick to read.
	opts.Levels[0] = pebble.LevelOptions{FilterPolicy: bloom.FilterPolicy(10), BlockSize: 16 << 10, Compression: func() *sstable.CompressionProfile { return sstable.FastestCompression }}
	opts.Levels[1].Compression = func() *sstable.CompressionProfile { return sstable.BalancedCompression }
	opts.Levels[len(opts.Levels)-1].FilterPolicy = pebble.NoFilterPolicy // Pebble would never read those
	d.DB, err = pebble.Open(dir, opts)
	d.opened.Store(true)
	return d, err
}

// flush writes what is committed to disk. Pebble retries a failed flush for ever,
// so only ctx ends that wait.
func (d *database) flush(ctx context.Context) error {
	flushed, err := d.AsyncFlush()
	if err != nil {
		return err
	}
	select {
	case <-flushed:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

type pebbleLog struct{ *slog.Logger }

func (pebbleLog) Infof(string, ...any) {}

func (l pebbleLog) Errorf(format string, args ...any) {
	l.Warn("view store", "error", fmt.Sprintf(format, args...))
}

// Fatalf must not return.
func (pebbleLog) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }
