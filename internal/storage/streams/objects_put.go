package streams

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"jobledger/internal/pause"
)

// sendTimeout is how long one message may take, which outlasts an election.
const sendTimeout = 10 * time.Second

// Put stores content under a name that must be new, in the object store's format.
//
// The library's put is not safe on a cluster. It sends again the chunks that found
// no leader, out of order and from a buffer that it has refilled, and reports success.
func (b *ObjectStore) Put(ctx context.Context, name, description string, content []byte) (ObjectRef, error) {
	if err := b.sending.Acquire(ctx, 1); err != nil {
		return ObjectRef{}, err
	}
	defer b.sending.Release(1)
	digest := sha256.New()
	digest.Write(content)
	info := &jetstream.ObjectInfo{
		ObjectMeta: jetstream.ObjectMeta{Name: name, Description: description, Opts: &jetstream.ObjectMetaOptions{ChunkSize: chunkSize}},
		Bucket:     b.name, NUID: rand.Text(), Digest: jetstream.GetObjectDigestValue(digest),
		Size: uint64(len(content)), Chunks: uint32((len(content) + chunkSize - 1) / chunkSize),
	}
	if err := b.write(ctx, info, content); err != nil {
		// An outage must not hold the caller up, and what it leaves is found by its description.
		// If that has been deleted, only this put knows the chunks.
		limit := 2 * Attempt
		if Taken(err) {
			limit = objectTimeout
		}
		limited, cancel := context.WithTimeout(context.WithoutCancel(ctx), limit)
		defer cancel()
		_ = b.Delete(limited, refOf(info))
		return ObjectRef{}, err
	}
	return refOf(info), nil
}

// write describes an object before its chunks, so that [ObjectStore.List] shows one that
// is cut short. It does so again after them, which fails if it was deleted meanwhile.
func (b *ObjectStore) write(ctx context.Context, info *jetstream.ObjectInfo, content []byte) error {
	meta := b.metaMsg(info)
	described, err := b.send(ctx, meta, 0)
	if err != nil {
		return err
	}
	var last uint64
	for chunk := range slices.Chunk(content, chunkSize) {
		if last, err = b.send(ctx, &nats.Msg{Subject: b.chunks(info.NUID), Data: chunk}, last); err != nil {
			return err
		}
	}
	_, err = b.send(ctx, meta, described)
	return err
}

func (b *ObjectStore) metaMsg(info *jetstream.ObjectInfo) *nats.Msg {
	data, _ := json.Marshal(info) // always encodes
	return &nats.Msg{Subject: b.metaOf(info.Name), Header: nats.Header{jetstream.MsgRollup: {jetstream.MsgRollupSubject}}, Data: data}
}

// send stores a message once, as the next on its subject after a sequence, and
// returns its own. That guard makes it safe to repeat when an answer is lost.
func (b *ObjectStore) send(ctx context.Context, msg *nats.Msg, after uint64) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	seq, err := pause.Retry(ctx, Unsettled, func() (uint64, error) { return b.stream.Publish(ctx, msg, after) })
	if !Taken(err) {
		return seq, err
	}
	if last, _ := b.stream.GetLastMsgForSubject(ctx, msg.Subject); last != nil && last.Sequence > after && bytes.Equal(last.Data, msg.Data) {
		return last.Sequence, nil
	}
	return 0, fmt.Errorf("the object was changed while it was written: %w", err)
}
