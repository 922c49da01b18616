package streams

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"jobledger/internal/errs"
)

// Get returns an object's content, which its digest vouches for. It fails with
// [errs.ErrMissingOrAltered] only if the replicas do not have it between them, and with
// [ErrUnsure] while one cannot be asked.
func (b *ObjectStore) Get(ctx context.Context, r ObjectRef) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, objectTimeout)
	defer cancel()
	content, err := b.readOneReplica(ctx, r)
	if err != nil || r.Check(content) == nil {
		return content, err
	}
	return b.readAllReplicas(ctx, r)
}

func (b *ObjectStore) readOneReplica(ctx context.Context, r ObjectRef) ([]byte, error) {
	content := make([]byte, 0, min(max(r.Size, 0), 16<<20))
	// A leader sends a chunk as base64, so a consumer pays off soon.
	consumer := b.stream.Consume(Selection{Filter: b.chunks(r.NUID)}, uint64(1+max(r.Size, 0)/(8<<10)))
	defer consumer.Close()
	for len(content) < r.Size {
		batch, err := consumer.Next(ctx)
		if len(batch) == 0 {
			return content, err
		}
		for _, m := range batch {
			content = append(content, m.Data...)
		}
	}
	return content, nil
}

func anyChunk(*Msg) bool { return true }

// readAllReplicas reads all replicas. Where their chunks differ, it tries those of each in turn.
func (b *ObjectStore) readAllReplicas(ctx context.Context, r ObjectRef) ([]byte, error) {
	poll, rows, err := b.stream.pollAll(ctx, Selection{Filter: b.chunks(r.NUID)})
	if err != nil {
		return nil, err
	}
	var content []byte
	for server := range poll.Servers {
		chunks := make([]*Msg, len(rows))
		content = content[:0]
		for i, row := range rows {
			chunks[i] = row[server]
			if chunks[i] == nil {
				chunks[i] = row.Best(anyChunk)
			}
			content = append(content, chunks[i].Data...)
		}
		if r.Check(content) == nil {
			for i, row := range rows {
				poll.Blame(ctx, row, chunks[i])
			}
			return content, nil
		}
	}
	if err := poll.checkAllPresent(); err != nil {
		return nil, fmt.Errorf("not found whole, and %w", err)
	} else if len(content) < r.Size {
		return nil, fmt.Errorf("%w: the store has %d of its %d bytes", errs.ErrMissingOrAltered, len(content), r.Size)
	}
	return nil, r.Check(content)
}

// A meta describes an object.
type meta struct {
	jetstream.ObjectInfo
	seq uint64
}

func parseMeta(m *Msg) (described meta, ok bool) {
	described.seq = m.Sequence
	return described, json.Unmarshal(m.Data, &described.ObjectInfo) == nil && !described.Deleted
}

// Read is [ObjectStore.Get] for the object of a name, which must have a description and at most a size.
func (b *ObjectStore) Read(ctx context.Context, name, description string, limit int) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, objectTimeout)
	defer cancel()
	var tried meta
	failure := fmt.Errorf("%w: %w", errs.ErrMissingOrAltered, jetstream.ErrObjectNotFound)
	try := func(m meta) (content []byte) {
		tried = m
		if m.Description != description || m.Size > uint64(limit) {
			failure = fmt.Errorf("%w: object %q is not this event's", errs.ErrMissingOrAltered, name)
			return nil
		}
		content, failure = b.Get(ctx, refOf(&m.ObjectInfo))
		return content
	}
	if m, err := b.stream.GetLastMsgForSubject(ctx, b.metaOf(name)); err != nil && !Denied(err) {
		return nil, err
	} else if err == nil {
		if described, ok := parseMeta(m); ok {
			if content := try(described); failure == nil {
				return content, nil
			}
		}
	}
	// The leader may have lost its description, or the object may have been renewed meanwhile.
	for ObjectMissing(failure) {
		found, poll, err := b.describe(ctx, b.metaOf(name))
		switch {
		case err != nil:
			return nil, err
		case found == nil && poll.checkAllPresent() != nil:
			return nil, fmt.Errorf("not found, and %w", poll.checkAllPresent())
		case found == nil || found[0].seq == tried.seq:
			return nil, failure
		}
		if content := try(found[0]); failure == nil {
			return content, nil
		}
	}
	return nil, failure
}

// describe returns the latest description that any replica has on each subject of a filter.
func (b *ObjectStore) describe(ctx context.Context, filter string) (all []meta, _ *Poll, _ error) {
	poll, rows, err := b.stream.pollAll(ctx, Selection{Filter: filter})
	if err != nil {
		return nil, nil, err
	}
	for _, m := range poll.Latest(ctx, rows, soundValue) {
		if described, ok := parseMeta(m); ok {
			all = append(all, described)
		}
	}
	return all, poll, nil
}

// List returns the objects whose description passes a test.
func (b *ObjectStore) List(ctx context.Context, wanted func(description string) bool) (refs []ObjectRef, _ error) {
	all, err := b.metasOfAll(ctx)
	for _, m := range all {
		if wanted(m.Description) {
			refs = append(refs, refOf(&m.ObjectInfo))
		}
	}
	return refs, err
}

// metasOfAll needs no consumer where there is one replica, since the leader is that.
func (b *ObjectStore) metasOfAll(ctx context.Context) (all []meta, err error) {
	if b.stream.Replicated() {
		all, _, err = b.describe(ctx, b.metas(">"))
		return all, err
	}
	for seq := uint64(1); ; {
		m, err := b.stream.Next(ctx, b.metas(">"), seq)
		if m == nil {
			return all, err
		}
		if described, ok := parseMeta(m); ok {
			all = append(all, described)
		}
		seq = m.Sequence + 1
	}
}
