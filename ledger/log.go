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
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"jobledger/internal/archive"
	"jobledger/internal/budget"
	"jobledger/internal/objects"
	"jobledger/internal/pause"
	"jobledger/internal/segment"
	"jobledger/internal/streams"
)

// The limits on one event. Ids are limited by [jobledger/subjects.MaxID].
const (
	MaxData  = 256 << 20 // bytes of msgpack
	MaxDepth = 1000      // levels of nesting in each field
)

// The errors of this package, to be tested with [errors.Is].
var (
	// ErrInvalid reports input that can never be accepted as it is.
	ErrInvalid = errors.New("invalid input")
	// ErrLimit reports a record that is over a limit, which the message names.
	ErrLimit = errors.New("over a limit")
	// ErrNotFound reports that the log is known to hold no such job.
	ErrNotFound = errors.New("not found")
	// ErrUnavailable reports that JetStream did not answer, or could not vouch
	// for its answer. The call is safe to repeat.
	ErrUnavailable = errors.New("the ledger is unavailable")
	// ErrFull reports that there is no room for a write, or that the embedded
	// server's disk refuses it. Reads go on, and so do writes once that has passed.
	ErrFull = errors.New("the ledger is full")
	// ErrDamaged reports stored data that is gone or altered.
	ErrDamaged = errors.New("damage")
	// ErrNewerFormat reports data that a later version of the ledger wrote.
	ErrNewerFormat = errors.New("written by a newer ledger: upgrade this one")
)

const (
	streamName = "LEDGER"
	bucketName = "LEDGER_BODIES"

	// formatKey, in the stream's metadata, is the newest format in the stream.
	// A writer raises it before it appends an event of a newer format.
	formatKey = "ledger.format"

	// idKey tells the stream from one that is made in its place. Its value keys
	// message ids, so it must stay within the ledger's account.
	idKey = "ledger.id"

	// patience is how long a call retries JetStream before it gives up.
	patience = 5 * time.Second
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
	js      jetstream.JetStream
	stream  jetstream.Stream
	witness *streams.Witness
	bodies  *objects.Bucket
	store   *archive.Store
	backup  *archive.Backup // in place of the five above
	archive *archive.Reader
	origin  string
	rules   atomic.Pointer[ruleSet]
	room    func(size int) error

	// placing is read-held from an append's look at the archive to its write.
	placing   sync.RWMutex
	archiving chan struct{}
	findings  findings
	// unmarked says when each of the latest jobs was found to have no nocache marker.
	unmarked *lru.Cache[string, time.Time]
	// step is told of each point at which a crash leaves another state.
	step func(name string)
}

// Open returns the log on js, and creates its stream and buckets if they are
// missing. It appends nothing.
func Open(ctx context.Context, js jetstream.JetStream, opts Options) (*Log, error) {
	rules, err := opts.Redaction.compile()
	if err != nil {
		return nil, err
	}
	stream, err := streams.Ensure(ctx, js, jetstream.StreamConfig{
		Name:     streamName,
		Subjects: []string{"job.>", "topology.>", "ledger.>"},
		Metadata: map[string]string{formatKey: strconv.Itoa(format), idKey: rand.Text()},
		Replicas: opts.Replicas,

		AllowAtomicPublish: true,
	})
	if err != nil {
		return nil, err
	}
	if err := checkFormat(stream.CachedInfo()); err != nil {
		return nil, err
	}
	if opts.Origin == "" {
		opts.Origin, _ = os.Hostname() // an origin is optional
	}
	l := &Log{js: js, stream: stream, origin: opts.Origin, archiving: make(chan struct{}, 1), step: func(string) {}}
	l.rules.Store(rules)
	l.unmarked, _ = lru.New[string, time.Time](256) // only a size below one fails
	l.witness = streams.NewWitness(js, streamName)
	if l.room = opts.Room; l.room == nil {
		l.room = func(int) error { return nil }
	}
	if l.bodies, err = objects.Open(ctx, js, bucketName, l.Replicas()); err != nil {
		return nil, err
	}
	if l.store, err = archive.Open(ctx, js, l.Replicas()); err != nil {
		return nil, err
	}
	l.archive = archive.NewReader(l.store)
	// A restore that was cut short, or a lost stream, ends before the archive does.
	m, err := l.readable(ctx)
	var head uint64
	if err == nil {
		head, err = l.Head(ctx)
	}
	if err == nil && head < m.Through() {
		err = classify(ctx, "start the stream after the archive", l.purge(ctx, m.Through()))
	}
	if err != nil {
		return nil, err
	}
	return l, nil
}

// Replicas returns the replica count that the stream had when it was opened.
func (l *Log) Replicas() int {
	if l.backup != nil {
		return 0
	}
	return l.stream.CachedInfo().Config.Replicas
}

// ID returns the secret that tells this log's stream from any other, or "" if an operator made the stream.
func (l insider) ID() string { return l.stream.CachedInfo().Config.Metadata[idKey] }

func (l *Log) manifest(ctx context.Context) (*archive.Manifest, error) {
	m, err := l.archive.Manifest(ctx)
	if errors.Is(err, objects.ErrDamaged) {
		l.met(err)
	}
	return m, classify(ctx, "read the archive", err)
}

// readable is the manifest for readers. If that is damaged they get an empty
// one: the archive's events are then lost, and the stream's can still be read.
func (l *Log) readable(ctx context.Context) (*archive.Manifest, error) {
	m, err := l.manifest(ctx)
	if errors.Is(err, ErrDamaged) {
		return &archive.Manifest{}, nil
	}
	return m, err
}

func checkFormat(info *jetstream.StreamInfo) error {
	if n, _ := strconv.Atoi(info.Config.Metadata[formatKey]); n > format {
		return fmt.Errorf("stream %s has format %d and this version reads %d: %w", streamName, n, format, ErrNewerFormat)
	}
	return nil
}

// Head returns the sequence of the last event. Every append acknowledged
// before the call began, by any server, is at or below it. If that cannot be
// made sure, Head fails with [ErrUnavailable].
func (l *Log) Head(ctx context.Context) (uint64, error) {
	if l.backup != nil {
		m, err := l.manifest(ctx)
		return m.Through(), err
	}
	info, err := l.info(ctx)
	if err != nil {
		return 0, err
	}
	return info.State.LastSeq, nil
}

// All that a log remembers is of its own stream, and would do harm in another.
var errReplaced = fmt.Errorf("%w: the stream %s has been made anew since this server opened it: restart the server", ErrUnavailable, streamName)

// info returns the stream's state, as a leader that is sure of it sees it.
func (l *Log) info(ctx context.Context) (*jetstream.StreamInfo, error) { return l.infoOn(ctx, "") }

// infoOn counts only the subjects that match a filter.
func (l *Log) infoOn(ctx context.Context, filter string) (*jetstream.StreamInfo, error) {
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		info, err := l.witness.Info(limited, filter)
		if err == nil {
			if info.Config.Metadata[idKey] != l.stream.CachedInfo().Config.Metadata[idKey] {
				return nil, errReplaced
			}
			return info, checkFormat(info)
		}
		if errors.Is(err, nats.ErrConnectionClosed) || !pause.For(limited, 50*time.Millisecond) {
			return nil, unavailable(ctx, "find the head of the log", err)
		}
	}
}

// unavailable wraps a failure of JetStream, unless the caller gave up first.
// It hides the cause from errors.Is: our time-outs are not the caller's.
func unavailable(ctx context.Context, doing string, cause error) error {
	if ctx.Err() != nil {
		return fmt.Errorf("%s: %w", doing, ctx.Err())
	}
	if streams.Transient(cause) {
		return fmt.Errorf("%w: %s: NATS does not answer (%s): %s", ErrUnavailable, doing, cause.Error(), streams.Advice(cause))
	}
	return fmt.Errorf("%w: %s: %s", ErrUnavailable, doing, cause.Error())
}

// unwritten is unavailable for a write, which can also fail for want of room.
func unwritten(ctx context.Context, doing string, cause error) error {
	if errors.Is(cause, ErrFull) {
		return fmt.Errorf("%s: %w", doing, cause)
	} else if streams.Full(cause) {
		return fmt.Errorf("%w: %s: %s", ErrFull, doing, streams.FullHint)
	}
	return unavailable(ctx, doing, cause)
}

// classify gives a failure of the archive or a bucket one of this package's errors.
func classify(ctx context.Context, doing string, err error) error {
	known := []error{nil, ErrInvalid, ErrLimit, ErrNotFound, ErrUnavailable, ErrDamaged, ErrNewerFormat, ErrFull, archive.ErrChanged, budget.ErrBusy}
	switch {
	case slices.ContainsFunc(known, func(target error) bool { return errors.Is(err, target) }):
		return err
	case errors.Is(err, objects.ErrDamaged):
		return damaged{err}
	case errors.Is(err, segment.ErrNewer):
		return fmt.Errorf("%w: %w", err, ErrNewerFormat)
	}
	return unwritten(ctx, doing, err)
}

// damaged makes an error that already says so match [ErrDamaged].
type damaged struct{ error }

func (d damaged) Unwrap() []error { return []error{ErrDamaged, d.error} }
