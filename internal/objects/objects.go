// Package objects is JetStream's object store, with a write that survives a change
// of leader, a read that tells damage from an outage, and a delete that overwrites.
package objects

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"jobledger/internal/streams"
)

// ErrDamaged reports an object that no replica has, or has whole.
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
	js      jetstream.JetStream
	name    string
	stream  *streams.Stream
	sending chan struct{}
}

// Open returns a bucket, and creates it if it is missing.
func Open(ctx context.Context, js jetstream.JetStream, name string, replicas int) (_ *Bucket, err error) {
	b := &Bucket{js: js, name: name, sending: make(chan struct{}, atOnce)}
	b.stream, err = streams.Ensure(ctx, js, jetstream.StreamConfig{
		Name: "OBJ_" + name, Subjects: []string{b.chunks(">"), b.metas(">")}, AllowRollup: true, Replicas: replicas,
	})
	return b, err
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

func (b *Bucket) subjectsOf(r Ref) []string { return []string{b.chunks(r.NUID), b.metaOf(r.Name)} }

// Strays returns the subjects of all that is no part of the given objects. That
// includes the chunks of an unfinished put, which no list of objects shows.
func (b *Bucket) Strays(ctx context.Context, kept []Ref) ([]string, error) {
	subjects, err := b.stream.Subjects(ctx)
	for _, r := range kept {
		for _, subject := range b.subjectsOf(r) {
			delete(subjects, subject)
		}
	}
	return slices.Sorted(maps.Keys(subjects)), err
}

// DeleteNamed is [Bucket.Delete] for the object of a name, if the leader knows one.
func (b *Bucket) DeleteNamed(ctx context.Context, name string) error {
	m, err := b.stream.GetLastMsgForSubject(ctx, b.metaOf(name))
	if streams.Denied(err) {
		return b.Shred(ctx, []string{b.metaOf(name)})
	} else if err != nil {
		return err
	}
	described, _ := parseMeta(m)
	return b.Delete(ctx, Ref{Name: name, NUID: described.NUID})
}

// Delete overwrites and removes an object.
func (b *Bucket) Delete(ctx context.Context, r Ref) error { return b.Shred(ctx, b.subjectsOf(r)) }

// Shred overwrites and removes what is on some subjects.
func (b *Bucket) Shred(ctx context.Context, subjects []string) error {
	for _, subject := range subjects {
		if strings.ContainsAny(subject, "*>") || strings.HasSuffix(subject, ".") {
			continue // it would match other objects
		}
		if err := b.stream.Shred(ctx, subject, 1<<63); err != nil {
			return err
		}
	}
	return nil
}

// Missing reports whether an object was not found whole, on all replicas or on those that could be asked.
func Missing(err error) bool { return errors.Is(err, ErrDamaged) || errors.Is(err, streams.ErrUnsure) }
