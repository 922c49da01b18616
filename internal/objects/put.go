package objects

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"jobledger/internal/streams"
)

const (
	// ackTimeout is how long one message may take.
	ackTimeout = 10 * time.Second
	// While a stream has no leader, a message is offered so often, at this interval.
	offers, offerInterval = 100, 50 * time.Millisecond
)

// Put stores content under a name that must be new, in the object store's format.
//
// The library's put is not safe on a cluster. It sends again the chunks that found
// no leader, out of order and from a buffer that it has refilled, and reports success.
func (b *Bucket) Put(ctx context.Context, name, description string, content []byte) (Ref, error) {
	select {
	case b.sending <- struct{}{}:
		defer func() { <-b.sending }()
	case <-ctx.Done():
		return Ref{}, ctx.Err()
	}
	digest := sha256.New()
	digest.Write(content)
	info := &jetstream.ObjectInfo{
		ObjectMeta: jetstream.ObjectMeta{Name: name, Description: description, Opts: &jetstream.ObjectMetaOptions{ChunkSize: chunkSize}},
		Bucket:     b.name, NUID: rand.Text(), Size: uint64(len(content)), Digest: jetstream.GetObjectDigestValue(digest),
	}
	for chunk := range slices.Chunk(content, chunkSize) {
		if err := b.send(ctx, b.chunks(info.NUID), chunk); err != nil {
			b.abandon(ctx, info.NUID)
			return Ref{}, err
		}
		info.Chunks++
	}
	meta, _ := json.Marshal(info) // always encodes
	if err := b.send(ctx, b.metaOf(name), meta); err != nil {
		b.abandon(ctx, info.NUID)
		return Ref{}, err
	}
	return refOf(info), nil
}

// send waits until a message is stored. It repeats it only while nobody has received it.
func (b *Bucket) send(ctx context.Context, subject string, data []byte) error {
	ctx, cancel := context.WithTimeout(ctx, ackTimeout)
	defer cancel()
	_, err := b.js.Publish(ctx, subject, data, jetstream.WithRetryAttempts(offers), jetstream.WithRetryWait(offerInterval))
	return err
}

// abandon drops the chunks of a put that has failed. A failure wastes only space.
func (b *Bucket) abandon(ctx context.Context, nuid string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), streams.Attempt)
	defer cancel()
	_ = b.stream.Purge(ctx, jetstream.WithPurgeSubject(b.chunks(nuid)))
}
