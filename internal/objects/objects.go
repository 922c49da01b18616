// Package objects is JetStream's object store, with a write that survives a change
// of leader, a read that tells damage from an outage, and a delete that overwrites.
package objects

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"jobledger/internal/streams"
)

// ErrDamaged reports an object that the store denies having, or has otherwise.
// Asking again will not help.
var ErrDamaged = errors.New("missing or altered")

const (
	chunkSize = 512 << 10
	timeout   = 30 * time.Second
	// A stream drops what exceeds 128 MiB of backlog, so few objects go at once.
	atOnce = 4
)

// A Ref finds an object, and tells whether it is whole.
type Ref struct {
	Name   string `json:"name,omitempty"`
	NUID   string `json:"nuid,omitempty"`
	Size   int    `json:"size"`
	SHA256 string `json:"sha256"`
}

// Describe returns the size and digest of content.
func Describe(content []byte) Ref {
	sum := sha256.Sum256(content)
	return Ref{Size: len(content), SHA256: hex.EncodeToString(sum[:])}
}

// Check fails with [ErrDamaged] unless content is r's.
func (r Ref) Check(content []byte) error {
	if Describe(content).SHA256 != r.SHA256 {
		return fmt.Errorf("%w: its content does not match its digest", ErrDamaged)
	}
	return nil
}

// A Bucket is one object store.
type Bucket struct {
	witness *streams.Witness
	js      jetstream.JetStream
	name    string
	stream  jetstream.Stream
	store   jetstream.ObjectStore
	sending chan struct{}
}

// Open returns a bucket, and creates it if it is missing.
func Open(ctx context.Context, js jetstream.JetStream, name string, replicas int) (*Bucket, error) {
	b := &Bucket{witness: streams.NewWitness(js, "OBJ_"+name), js: js, name: name, sending: make(chan struct{}, atOnce)}
	var err error
	b.stream, err = streams.Ensure(ctx, js, jetstream.StreamConfig{
		Name: "OBJ_" + name, Subjects: []string{b.chunks(">"), b.metas(">")}, AllowRollup: true, Replicas: replicas,
	})
	if err != nil {
		return nil, err
	}
	if b.store, err = js.ObjectStore(ctx, name); err != nil {
		return nil, fmt.Errorf("open bucket %s: %w", name, err)
	}
	return b, nil
}

func (b *Bucket) chunks(token string) string { return "$O." + b.name + ".C." + token }
func (b *Bucket) metas(token string) string  { return "$O." + b.name + ".M." + token }

func (b *Bucket) metaOf(name string) string {
	return b.metas(base64.URLEncoding.EncodeToString([]byte(name)))
}

func refOf(info *jetstream.ObjectInfo) Ref {
	sum, _ := jetstream.DecodeObjectDigest(info.Digest) // a bad one matches nothing
	return Ref{Name: info.Name, NUID: info.NUID, Size: int(min(info.Size, 1<<30)), SHA256: hex.EncodeToString(sum)}
}

// Find returns the object of a name, and its description.
func (b *Bucket) Find(ctx context.Context, name string) (Ref, string, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	info, err := confirmed(ctx, b, func() (*jetstream.ObjectInfo, error) {
		info, err := streams.Ask(ctx, b.js, func(ctx context.Context) (*jetstream.ObjectInfo, error) { return b.store.GetInfo(ctx, name) })
		if errors.Is(err, jetstream.ErrObjectNotFound) || errors.Is(err, jetstream.ErrBadObjectMeta) || streams.Corrupt(err) {
			err = fmt.Errorf("%w: %w", ErrDamaged, err)
		}
		return info, err
	})
	if err != nil {
		return Ref{}, "", err
	}
	return refOf(info), info.Description, nil
}

// confirmed believes a cluster's report of damage only the second time.
func confirmed[T any](ctx context.Context, b *Bucket, read func() (T, error)) (T, error) {
	found, err := read()
	if !errors.Is(err, ErrDamaged) || b.stream.CachedInfo().Config.Replicas <= 1 {
		return found, err
	} else if err := b.witness.Confirm(ctx); err != nil {
		return found, err
	}
	return read()
}

// Get returns an object's content. If a quick reading falls short, it asks the
// leader for each chunk. The library's reader would wait for one that is gone.
func (b *Bucket) Get(ctx context.Context, r Ref) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return confirmed(ctx, b, func() ([]byte, error) { return b.get(ctx, r) })
}

func (b *Bucket) get(ctx context.Context, r Ref) ([]byte, error) {
	content := make([]byte, 0, min(max(r.Size, 0), 16<<20))
	if r.Size > chunkSize/8 {
		for m := range streams.Skim(ctx, b.stream, b.chunks(r.NUID), false) {
			content = append(content, m.Data()...)
		}
		if r.Check(content) == nil {
			return content, nil
		}
		content = content[:0]
	}
	for seq := uint64(1); len(content) < r.Size; {
		m, err := streams.Next(ctx, b.stream, b.chunks(r.NUID), seq)
		if err != nil {
			return nil, err
		} else if m == nil {
			return nil, fmt.Errorf("%w: the store has %d of its %d bytes", ErrDamaged, len(content), r.Size)
		}
		content, seq = append(content, m.Data...), m.Sequence+1
	}
	return content, r.Check(content)
}

// List returns the objects whose description passes a test. It asks the leader for each.
// The library's list may come from a replica that is behind, and waits for ever if its consumer is lost.
func (b *Bucket) List(ctx context.Context, wanted func(description string) bool) (refs []Ref, _ error) {
	for seq := uint64(1); ; {
		// streams.Next would take a corrupt message for the end, and an erasure would miss the rest.
		m, err := b.stream.GetMsg(ctx, seq, jetstream.WithGetMsgSubject(b.metas(">")))
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return refs, nil
		} else if err != nil {
			return nil, err
		}
		var info jetstream.ObjectInfo
		if json.Unmarshal(m.Data, &info) == nil && !info.Deleted && wanted(info.Description) {
			refs = append(refs, refOf(&info))
		}
		seq = m.Sequence + 1
	}
}

func (b *Bucket) subjectsOf(r Ref) []string { return []string{b.chunks(r.NUID), b.metaOf(r.Name)} }

// Strays returns the subjects of all that is no part of the given objects. That
// includes the chunks of an unfinished put, which no list of objects shows.
func (b *Bucket) Strays(ctx context.Context, kept []Ref) ([]string, error) {
	stream, err := b.js.Stream(ctx, "OBJ_"+b.name) // Info is not safe on a shared handle
	if err != nil {
		return nil, err
	}
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(">"))
	if err != nil {
		return nil, err
	}
	for _, r := range kept {
		for _, subject := range b.subjectsOf(r) {
			delete(info.State.Subjects, subject)
		}
	}
	return slices.Sorted(maps.Keys(info.State.Subjects)), nil
}

// Delete overwrites and removes an object.
func (b *Bucket) Delete(ctx context.Context, r Ref) error { return b.Shred(ctx, b.subjectsOf(r)) }

// Shred overwrites and removes what is on some subjects.
func (b *Bucket) Shred(ctx context.Context, subjects []string) error {
	for _, subject := range subjects {
		if strings.ContainsAny(subject, "*>") {
			continue // it would match other objects
		}
		if err := streams.Shred(ctx, b.stream, subject, 1<<63); err != nil {
			return err
		}
	}
	return nil
}
