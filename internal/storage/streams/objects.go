package streams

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
	"golang.org/x/sync/semaphore"

	"jobledger/internal/errs"
)

const (
	chunkSize     = 512 << 10
	objectTimeout = 30 * time.Second
	// A stream drops what exceeds 128 MiB of backlog, so few objects go at once.
	objectsAtOnce = 4
)

// An ObjectRef finds an object, and tells whether it is whole.
type ObjectRef struct {
	Name   string `json:"name,omitempty"`
	NUID   string `json:"nuid,omitempty"`
	Size   int    `json:"size"`
	SHA256 string `json:"sha256"`
}

// DescribeObject returns the size and digest of content.
func DescribeObject(content []byte) ObjectRef {
	sum := sha256.Sum256(content)
	return ObjectRef{Size: len(content), SHA256: hex.EncodeToString(sum[:])}
}

// Check fails with [errs.ErrMissingOrAltered] unless content is r's.
func (r ObjectRef) Check(content []byte) error {
	if DescribeObject(content).SHA256 != r.SHA256 {
		return fmt.Errorf("%w: its content does not match its digest", errs.ErrMissingOrAltered)
	}
	return nil
}

// An ObjectStore is one of JetStream's, with a write that survives a change of leader,
// a read that tells damage from an outage, and a delete that overwrites.
type ObjectStore struct {
	name    string
	stream  *Stream
	sending *semaphore.Weighted
}

// OpenObjects returns a bucket, and creates it if it is missing.
func OpenObjects(ctx context.Context, js jetstream.JetStream, name string, replicas int) (_ *ObjectStore, err error) {
	b := &ObjectStore{name: name, sending: semaphore.NewWeighted(objectsAtOnce)}
	b.stream, err = Ensure(ctx, js, jetstream.StreamConfig{
		Name: "OBJ_" + name, Subjects: []string{b.chunks(">"), b.metas(">")}, AllowRollup: true, Replicas: replicas,
	})
	return b, err
}

func (b *ObjectStore) chunks(token string) string { return "$O." + b.name + ".C." + token }
func (b *ObjectStore) metas(token string) string  { return "$O." + b.name + ".M." + token }

func (b *ObjectStore) metaOf(name string) string {
	return b.metas(base64.URLEncoding.EncodeToString([]byte(name)))
}

func refOf(info *jetstream.ObjectInfo) ObjectRef {
	sum, _ := jetstream.DecodeObjectDigest(info.Digest) // a bad one matches nothing
	return ObjectRef{Name: info.Name, NUID: info.NUID, Size: int(min(info.Size, 1<<30)), SHA256: hex.EncodeToString(sum)}
}

func (b *ObjectStore) subjectsOf(r ObjectRef) []string {
	return []string{b.chunks(r.NUID), b.metaOf(r.Name)}
}

// Orphans returns the subjects of all that is no part of the given objects. That
// includes the chunks of an unfinished put, which no list of objects shows.
func (b *ObjectStore) Orphans(ctx context.Context, kept []ObjectRef) ([]string, error) {
	subjects, err := b.stream.Subjects(ctx)
	for _, r := range kept {
		for _, subject := range b.subjectsOf(r) {
			delete(subjects, subject)
		}
	}
	return slices.Sorted(maps.Keys(subjects)), err
}

// DeleteNamed is [ObjectStore.Delete] for the object of a name, if the leader knows one.
func (b *ObjectStore) DeleteNamed(ctx context.Context, name string) error {
	m, err := b.stream.GetLastMsgForSubject(ctx, b.metaOf(name))
	if Denied(err) {
		return b.Shred(ctx, []string{b.metaOf(name)})
	} else if err != nil {
		return err
	}
	described, _ := parseMeta(m)
	return b.Delete(ctx, ObjectRef{Name: name, NUID: described.NUID})
}

// Delete overwrites and removes an object.
func (b *ObjectStore) Delete(ctx context.Context, r ObjectRef) error {
	return b.Shred(ctx, b.subjectsOf(r))
}

// Shred overwrites and removes what is on some subjects.
func (b *ObjectStore) Shred(ctx context.Context, subjects []string) error {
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

// ObjectMissing reports whether an object was not found whole, on all replicas or on those that could be asked.
func ObjectMissing(err error) bool {
	return errors.Is(err, errs.ErrMissingOrAltered) || errors.Is(err, ErrUnsure)
}
