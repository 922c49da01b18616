package streams

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/singleflight"
)

// A Bucket keeps the last value of each key, which must be JSON.
//
// A leader's word on a key may be old, or lack what it has lost. So a bucket keeps a copy of
// all keys, and brings that up to the stream's [Stream.State] before it answers from it.
type Bucket struct {
	jetstream.KeyValue
	Stream *Stream
	polls  singleflight.Group

	mu      sync.Mutex
	latest  map[string]*Msg // by subject
	through uint64
	created time.Time
}

// KeyValue returns a bucket, and creates it if it is missing.
func KeyValue(ctx context.Context, js jetstream.JetStream, bucket string, replicas int) (*Bucket, error) {
	stream, err := Ensure(ctx, js, jetstream.StreamConfig{
		Name: "KV_" + bucket, Subjects: []string{"$KV." + bucket + ".>"}, MaxMsgsPerSubject: 1, DenyDelete: true, Replicas: replicas,
	})
	if err != nil {
		return nil, err
	}
	kv, err := js.KeyValue(ctx, bucket)
	if err != nil {
		return nil, fmt.Errorf("open bucket %s: %w", bucket, err)
	}
	return &Bucket{KeyValue: kv, Stream: stream, latest: map[string]*Msg{}}, nil
}

// Get returns a key as every write that was acknowledged before the call has left it.
func (b *Bucket) Get(ctx context.Context, key string) (jetstream.KeyValueEntry, error) {
	if !b.Stream.Replicated() {
		return Ask(ctx, b.Stream.js, func(ctx context.Context) (jetstream.KeyValueEntry, error) { return b.KeyValue.Get(ctx, key) })
	}
	if err := b.refresh(ctx); err != nil {
		return nil, err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if m := b.latest[b.prefix()+key]; m != nil && !deleted(m) {
		return entry{b, m}, nil
	}
	return nil, jetstream.ErrKeyNotFound
}

// All is like [Bucket.Get] for every key, in the order in which they were last written.
func (b *Bucket) All(ctx context.Context) ([]jetstream.KeyValueEntry, error) {
	if err := b.refresh(ctx); err != nil {
		return nil, err
	}
	return b.Known(), nil
}

// Known is like [Bucket.All], but asks nobody.
func (b *Bucket) Known() (all []jetstream.KeyValueEntry) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, m := range slices.SortedFunc(maps.Values(b.latest), bySequence) {
		if !deleted(m) {
			all = append(all, entry{b, m})
		}
	}
	return all
}

func (b *Bucket) prefix() string { return "$KV." + b.Bucket() + "." }

func deleted(m *Msg) bool { return m.Header.Get("KV-Operation") != "" }

// soundValue is the test of a bucket's message for [Row.Best].
func soundValue(m *Msg) bool { return deleted(m) || json.Valid(m.Data) }

var errRemade = errors.New("it has been made anew since this server read it: restart the server")

func (b *Bucket) refresh(ctx context.Context) error {
	info, err := b.Stream.State(ctx)
	if err != nil {
		return err
	}
	b.mu.Lock()
	if b.created.IsZero() {
		b.created = info.Created
	}
	if !b.Stream.Replicated() && info.State.LastSeq < b.through { // the only replica has lost its end
		b.through = 0
		clear(b.latest)
	}
	through, remade := b.through, !b.created.Equal(info.Created) && info.State.LastSeq < b.through
	b.mu.Unlock()
	if remade {
		return fmt.Errorf("bucket %s: %w", b.Bucket(), errRemade)
	}
	// As long as the leader has each next sequence, nothing can be missing.
	for head := info.State.LastSeq; through < head; through = b.reached() {
		var m *Msg
		if head-through <= few {
			m, _ = b.Stream.GetMsg(ctx, through+1) // the poll makes up for a failure
		}
		if m != nil && soundValue(m) {
			b.keep(m.Sequence, m)
			continue
		}
		// Readers share a poll, and one who gives up does not end it.
		polled := b.polls.DoChan("", func() (any, error) {
			limited, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
			defer cancel()
			return nil, b.poll(limited, b.reached())
		})
		select {
		case result := <-polled:
			if result.Err != nil {
				return result.Err
			}
		case <-ctx.Done():
			return fmt.Errorf("bucket %s: %w", b.Bucket(), ErrNoMajority)
		}
	}
	return nil
}

func (b *Bucket) reached() uint64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.through
}

// poll settles a gap, which is a value that has been replaced or one that has been lost.
func (b *Bucket) poll(ctx context.Context, after uint64) error {
	p, rows, err := b.Stream.pollAll(ctx, Selection{Filter: ">", Start: after + 1})
	if err != nil {
		return err
	} else if len(p.Absent) >= len(p.Servers) {
		return fmt.Errorf("bucket %s: %w", b.Bucket(), ErrNoMajority)
	}
	latest, head := p.Latest(ctx, rows, soundValue), p.Info.State.LastSeq
	if err := p.checkAllPresent(); err != nil && head > after && (latest == nil || latest[len(latest)-1].Sequence < head) {
		return fmt.Errorf("the last write to bucket %s is not found, and %w", b.Bucket(), err)
	}
	b.keep(head, latest...)
	return nil
}

// keep never goes back to an older value.
func (b *Bucket) keep(through uint64, msgs ...*Msg) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, m := range msgs {
		if known := b.latest[m.Subject]; known == nil || known.Sequence < m.Sequence {
			b.latest[m.Subject] = m
		}
	}
	b.through = max(b.through, through)
}

type entry struct {
	bucket *Bucket
	msg    *Msg
}

func (e entry) Bucket() string                  { return e.bucket.Bucket() }
func (e entry) Key() string                     { return strings.TrimPrefix(e.msg.Subject, e.bucket.prefix()) }
func (e entry) Value() []byte                   { return e.msg.Data }
func (e entry) Revision() uint64                { return e.msg.Sequence }
func (e entry) Created() time.Time              { return e.msg.Time }
func (e entry) Delta() uint64                   { return 0 }
func (e entry) Operation() jetstream.KeyValueOp { return jetstream.KeyValuePut }

// JIDBucket holds the last JID. The allocator writes it, and the background check reads it.
const JIDBucket = "LEDGER_JIDS"

// Read is [Bucket.Get] for a key that need not exist: its revision is then 0.
func (b *Bucket) Read(ctx context.Context, key string) (value []byte, revision uint64, _ error) {
	e, err := b.Get(ctx, key)
	if errors.Is(err, jetstream.ErrKeyNotFound) || errors.Is(err, jetstream.ErrInvalidKey) {
		return nil, 0, nil
	} else if err != nil {
		return nil, 0, err
	}
	return e.Value(), e.Revision(), nil
}
