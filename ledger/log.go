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
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/nats-io/nats.go/jetstream"

	"jobledger/internal/archive"
	"jobledger/internal/objects"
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
	stream  *streams.Stream
	bodies  *objects.Bucket
	store   *archive.Store
	backup  *archive.Backup // in place of the four above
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
	// tree, if set, has to vouch for what is archived.
	tree Tree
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

// covering is like readable for one who has seen the stream start at a sequence, and as a
// rule asks nobody. A removal ends with a purge, so a manifest that reaches the stream and
// has none pending knows of all that had ended by then.
func (l *Log) covering(ctx context.Context, first uint64) (*archive.Manifest, error) {
	if l.backup == nil {
		if m := l.store.Known(); m.Through()+1 >= first && len(m.Pending) == 0 {
			return m, nil
		}
	}
	return l.readable(ctx)
}
