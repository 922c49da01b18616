// Package eventlog stores the log: the recent events in a JetStream stream, and the rest in
// the archive behind it. It gives both out as one sequence without gaps, or says what is lost.
//
// It knows where messages are, and not what they should say: the package ledger decides that.
// write.go is the way in, and read.go the way out.
package eventlog

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/semaphore"

	"jobledger/internal/errs"
	"jobledger/internal/storage/archive"
	"jobledger/internal/storage/format"
	"jobledger/internal/storage/streams"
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
}

// A Log is a handle on the ledger's stream. It is safe for concurrent use, and
// holds nothing that needs closing.
type Log struct {
	js      jetstream.JetStream
	stream  *streams.Stream
	bodies  *streams.ObjectStore
	store   *archive.Store
	backup  *archive.Backup // in place of the four above
	archive *archive.Reader
	origin  string
	// unsealed is the last sequence at which a ledger may have written a pointer without a seal.
	unsealed uint64

	// appending is read-held from an append's look at the archive to its write.
	appending sync.RWMutex
	archiving *semaphore.Weighted
	damage    knownDamage
	// tree, if set, has to vouch for what is archived.
	tree Tree
	// OnStep is called at each point at which a crash would leave another state.
	OnStep func(name string)
}

// Open returns the log on js, and creates its stream and buckets if they are
// missing. It appends nothing.
func Open(ctx context.Context, js jetstream.JetStream, opts Options) (*Log, error) {
	stream, err := streams.Ensure(ctx, js, jetstream.StreamConfig{
		Name:     streamName,
		Subjects: []string{"job.>", "topology.>", "ledger.>"},
		Metadata: map[string]string{formatKey: strconv.Itoa(format.Version), idKey: rand.Text()},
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
	l := &Log{js: js, stream: stream, origin: opts.Origin, archiving: semaphore.NewWeighted(1), OnStep: func(string) {}}
	if l.bodies, err = streams.OpenObjects(ctx, js, bucketName, l.Replicas()); err != nil {
		return nil, err
	}
	if l.store, err = archive.Open(ctx, js, l.Replicas()); err != nil {
		return nil, err
	}
	l.archive = archive.NewReader(l.store)
	// A restore that was cut short, or a lost stream, ends before the archive does.
	m, err := l.readableManifest(ctx)
	var head uint64
	if err == nil {
		head, err = l.Head(ctx)
	}
	if err == nil && head < m.Through() {
		// So no sequence of the archive is given out again.
		err = classify(ctx, "start the stream after the archive", l.stream.PurgeThrough(ctx, m.Through()))
	}
	if err != nil {
		return nil, err
	}
	l.unsealed = l.store.Unsealed(ctx, head)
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
func (l *Log) ID() string { return l.stream.CachedInfo().Config.Metadata[idKey] }

func (l *Log) manifest(ctx context.Context) (*archive.Manifest, error) {
	m, err := l.archive.Manifest(ctx)
	if errors.Is(err, errs.ErrMissingOrAltered) {
		l.noteDamage(err)
	}
	return m, classify(ctx, "read the archive", err)
}

// readableManifest is the manifest for readers. If that is damaged they get an empty
// one: the archive's events are then lost, and the stream's can still be read.
func (l *Log) readableManifest(ctx context.Context) (*archive.Manifest, error) {
	m, err := l.manifest(ctx)
	if errors.Is(err, errs.ErrDamaged) {
		return &archive.Manifest{}, nil
	}
	return m, err
}

// manifestCovering is like readableManifest for a caller that has seen the stream start at a sequence, and as a
// rule asks nobody. A removal ends with a purge, so a manifest that reaches the stream and
// has none pending knows of all that had ended by then.
func (l *Log) manifestCovering(ctx context.Context, first uint64) (*archive.Manifest, error) {
	if l.backup == nil {
		if m := l.store.Known(); m.Through()+1 >= first && len(m.Pending) == 0 {
			return m, nil
		}
	}
	return l.readableManifest(ctx)
}

// Origin returns the origin of the records that name none.
func (l *Log) Origin() string { return l.origin }

// Bucket opens a bucket beside the log, with as many replicas.
func (l *Log) Bucket(ctx context.Context, name string) (*streams.Bucket, error) {
	return streams.KeyValue(ctx, l.js, name, l.Replicas())
}

// HasBucket reports whether [Log.Bucket] would find a bucket, and not have to create it.
func (l *Log) HasBucket(ctx context.Context, name string) (bool, error) {
	_, err := streams.Info(ctx, l.js, "KV_"+name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return false, nil
	}
	return err == nil, err
}
