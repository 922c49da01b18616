package projections

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
)

// openDatabase opens Pebble, and calls damaged when it finds its files broken
// or gone.
//
// There is no write-ahead log: the ledger is that. A crash loses the commits
// since the last flush, each with its position, and they are folded again.
func openDatabase(dir string, logger *slog.Logger, damaged func(error)) (db *pebble.DB, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("%v", p)
		}
	}()
	opts := &pebble.Options{
		DisableWAL:         true,
		CacheSize:          64 << 20,
		FormatMajorVersion: pebble.FormatNewest,
		Logger:             pebbleLog{logger},
		EventListener: &pebble.EventListener{
			DataCorruption: func(info pebble.DataCorruptionInfo) { damaged(info.Details) },
			BackgroundError: func(err error) {
				if errors.Is(err, fs.ErrNotExist) || pebble.IsCorruptionError(err) {
					damaged(err)
				} else {
					logger.Warn("view store", "error", err)
				}
			},
		},
	}
	opts.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
	return pebble.Open(dir, opts)
}

// flush saves the next start some folding. Pebble retries a failed flush for
// ever, so the wait is bounded.
func flush(db *pebble.DB) {
	if flushed, err := db.AsyncFlush(); err == nil {
		select {
		case <-flushed:
		case <-time.After(3 * time.Second):
		}
	}
}

type pebbleLog struct{ *slog.Logger }

func (pebbleLog) Infof(string, ...any) {}

func (l pebbleLog) Errorf(format string, args ...any) {
	l.Warn("view store", "error", fmt.Sprintf(format, args...))
}

// Fatalf must not return.
func (pebbleLog) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }
