// Package ledger is the log: every event of every job in one order, the recent
// ones in a JetStream stream and the rest in an archive behind it. It appends,
// reads and follows, and knows no view.
//
// An append that succeeded is stored, and on disk if the NATS server syncs
// always, as the embedded one does. An append that failed may have happened
// all the same; every append is safe to repeat.
package ledger

import (
	"context"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/nats-io/nats.go/jetstream"

	"jobledger/internal/redact"
	"jobledger/internal/result"
	"jobledger/internal/storage/eventlog"
)

// Options configure a [Log]. The zero value is ready to use.
type Options struct {
	// Replicas is the least replica count. Streams that exist may have more, and
	// the missing ones are then given as many.
	Replicas int
	// Origin is the origin of records that have none; by default the host name.
	Origin string
	// Redaction adds to the rules by which appends mask secrets.
	Redaction Redaction
	// Room, if set, is asked before data of a size is appended, and can refuse with
	// [ErrFull]. Removals do not ask, since they make room.
	Room func(size int) error
}

// A Log is a handle on the ledger's stream. It is safe for concurrent use, and
// holds nothing that needs closing.
type Log struct {
	storage *eventlog.Log
	rules   atomic.Pointer[redact.Rules]
	room    func(size int) error
	// unmarked says when each of the latest jobs was found to have no nocache marker.
	unmarked *lru.Cache[string, time.Time]
	// calls holds the publishes of the latest jobs, by which their returns are masked.
	calls *lru.Cache[string, *result.Payload]
}

// Open returns the log on js, and creates its stream and buckets if they are
// missing. It appends nothing.
func Open(ctx context.Context, js jetstream.JetStream, opts Options) (*Log, error) {
	if err := opts.Redaction.Check(); err != nil {
		return nil, err
	}
	storage, err := eventlog.Open(ctx, js, eventlog.Options{Replicas: opts.Replicas, Origin: opts.Origin})
	if err != nil {
		return nil, err
	}
	return New(storage, opts)
}

// Files reads the files of a backup by name. A missing one is [io/fs.ErrNotExist].
// "backup.json" lists the others.
type Files = eventlog.Files

// OpenBackup returns a log that reads a backup, and needs no JetStream.
func OpenBackup(ctx context.Context, files Files) (*Log, error) {
	storage, err := eventlog.OpenBackup(ctx, files)
	if err != nil {
		return nil, err
	}
	return New(storage, Options{})
}

// New is the second half of [Open], for the server, which opens the storage itself to
// check it and back it up. The storage has its Replicas and its Origin already.
func New(storage *eventlog.Log, opts Options) (*Log, error) {
	l := &Log{storage: storage, room: opts.Room}
	if l.room == nil {
		l.room = func(int) error { return nil }
	}
	l.unmarked, _ = lru.New[string, time.Time](256) // only a size below one fails
	l.calls, _ = lru.New[string, *result.Payload](256)
	if err := l.SetRedaction(opts.Redaction); err != nil {
		return nil, err
	}
	return l, nil
}

// Replicas returns the replica count that the stream had when it was opened.
func (l *Log) Replicas() int { return l.storage.Replicas() }

// Stats describe a log: its size, its replicas and the damage that is known.
type Stats = eventlog.Stats

// A Server is a NATS server that holds a replica of the log.
type Server = eventlog.Server

// Stats describes the log without reading it.
func (l *Log) Stats(ctx context.Context) (Stats, error) { return l.storage.Stats(ctx) }
