package archive

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"jobledger/internal/errs"
	"jobledger/internal/storage/format"
	"jobledger/internal/storage/streams"
)

const (
	bucketName = "LEDGER_ARCHIVE"
	// A manifest outgrows a message, so the key holds a reference to it.
	manifestKey = "manifest"
	// Recent is how far [Store.Recent] may lag behind another process's commit.
	Recent  = 250 * time.Millisecond
	timeout = 5 * time.Second
)

// A Store is an archive in JetStream.
type Store struct {
	bucket *streams.ObjectStore
	kv     *streams.Bucket

	mu      sync.Mutex
	known   *Manifest
	knownAt time.Time
}

// Open returns the archive on js, and creates its buckets if they are missing.
func Open(ctx context.Context, js jetstream.JetStream, replicas int) (*Store, error) {
	bucket, err := streams.OpenObjects(ctx, js, bucketName, replicas)
	if err != nil {
		return nil, err
	}
	kv, err := streams.KeyValue(ctx, js, bucketName, replicas)
	return &Store{bucket: bucket, kv: kv, known: &Manifest{Format: Format}}, err
}

// Parts returns the archive's streams. Its objects are healed by a function that renews the flawed ones.
func (s *Store) Parts(renew func(ctx context.Context, flawed func(streams.ObjectRef) bool) error) []streams.Part {
	return []streams.Part{s.kv.Part(), s.bucket.Part(renew)}
}

// Blank returns an empty manifest that can replace one which cannot be read.
func (s *Store) Blank(ctx context.Context) (*Manifest, error) {
	entry, err := s.kv.Get(ctx, manifestKey)
	if err != nil {
		return nil, err
	}
	return &Manifest{Format: Format, revision: entry.Revision()}, nil
}

// Objects lists all that the object store has, named by a manifest or not.
func (s *Store) Objects(ctx context.Context) ([]streams.ObjectRef, error) {
	return s.bucket.List(ctx, func(string) bool { return true })
}

// Known returns the latest manifest that this store has seen.
func (s *Store) Known() *Manifest {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.known
}

// Fetch implements [Source].
func (s *Store) Fetch(ctx context.Context, r streams.ObjectRef) ([]byte, error) {
	return s.bucket.Get(ctx, r)
}

// Recent is like [Store.Manifest], but usually asks nobody. It has this store's
// own commits at once.
func (s *Store) Recent(ctx context.Context) (*Manifest, error) {
	s.mu.Lock()
	m, age := s.known, time.Since(s.knownAt)
	s.mu.Unlock()
	if age < Recent {
		return m, nil
	}
	return s.Manifest(ctx)
}

// Manifest implements [Source].
func (s *Store) Manifest(ctx context.Context) (*Manifest, error) {
	var failed uint64
	for {
		asked, seen := time.Now(), s.Known().revision
		limited, cancel := context.WithTimeout(ctx, timeout)
		value, revision, err := s.kv.Read(limited, manifestKey)
		cancel()
		switch {
		case err != nil:
			return nil, err
		case revision < seen: // the one in hand would then have the stream purged of what no archive holds
			return nil, errors.New("the archive's manifest is older than one that this server has seen: if that lasts, restart the server")
		case revision == 0:
			return s.remember(&Manifest{Format: Format}, asked), nil
		}
		m, err := s.read(ctx, value, revision)
		if err == nil {
			return s.remember(m, asked), nil
		}
		// One that is gone has been replaced, unless the key still names it.
		if !streams.ObjectMissing(err) || revision == failed && s.Known().revision <= failed {
			return nil, fmt.Errorf("the archive's manifest: %w", err)
		}
		failed = revision
	}
}

func (s *Store) read(ctx context.Context, value []byte, revision uint64) (*Manifest, error) {
	var ref streams.ObjectRef
	if err := json.Unmarshal(value, &ref); err != nil {
		return nil, fmt.Errorf("%w: %w", errs.ErrMissingOrAltered, err)
	}
	m := new(*s.Known())
	if m.self != ref {
		text, err := s.Fetch(ctx, ref)
		if err != nil {
			return nil, err
		}
		if m, err = Parse(text); err != nil {
			return nil, err
		}
	}
	m.revision, m.self = revision, ref
	return m, nil
}

// remember keeps the later of two manifests, since answers can cross.
func (s *Store) remember(m *Manifest, asked time.Time) *Manifest {
	s.mu.Lock()
	defer s.mu.Unlock()
	if m.revision >= s.known.revision {
		s.known, s.knownAt = m, asked
	}
	return s.known
}

// put stores content and reads it back. Its name ends at random, so that no
// sweep can take it for an equal object that an earlier writer abandoned.
func (s *Store) put(ctx context.Context, kind string, content []byte) (streams.ObjectRef, error) {
	want := streams.DescribeObject(content)
	ref, err := s.bucket.Put(ctx, kind+"/"+want.SHA256+"/"+rand.Text(), "", content)
	if err != nil {
		return ref, err
	}
	ref.Size, ref.SHA256 = want.Size, want.SHA256
	if _, err = s.Fetch(ctx, ref); errors.Is(err, errs.ErrMissingOrAltered) {
		// It is no part of the archive yet, so that is no damage. A rival's sweep may have taken it.
		err = fmt.Errorf("a new %s does not read back: it is %s", kind, err.Error())
	}
	return ref, err
}

// Put stores a segment and its index, which count once a manifest names them. It also
// returns the segment as the stored bytes give it.
func (s *Store) Put(ctx context.Context, seg *format.Segment) (Segment, *format.Segment, error) {
	return s.Install(ctx, Segment{First: seg.First, Last: seg.Last}, seg.Encode())
}

// Install is like [Store.Put] for a segment that has been stored before, whose bytes it keeps.
func (s *Store) Install(ctx context.Context, from Segment, stored []byte) (Segment, *format.Segment, error) {
	seg, err := decode(from, stored)
	if err != nil {
		return Segment{}, nil, err
	}
	installed, x := describe(seg, stored)
	if installed.Object, err = s.put(ctx, "segment", stored); err == nil {
		installed.Index, err = s.put(ctx, "index", x)
	}
	return installed.WithDangling(from.Dangling), seg, err
}

// Commit replaces the manifest base, or fails with [ErrChanged]. The objects
// that it adds must have been stored after base was read.
func (s *Store) Commit(ctx context.Context, base *Manifest, segments []Segment, pending []Removal) (*Manifest, error) {
	next := &Manifest{Format: Format, Segments: segments, Pending: pending, Restored: base.Restored}
	text, err := json.Marshal(next)
	if err != nil {
		return nil, err
	}
	if next.self, err = s.put(ctx, "manifest", text); err != nil {
		return nil, err
	}
	return s.swap(ctx, base, next)
}

func (s *Store) swap(ctx context.Context, base, next *Manifest) (_ *Manifest, err error) {
	ref, _ := json.Marshal(next.self) // always encodes
	asked := time.Now()
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if next.revision, err = s.kv.Update(limited, manifestKey, ref, base.revision); streams.Taken(err) || streams.InFlight(err) {
		return nil, ErrChanged
	} else if err != nil {
		return nil, err
	}
	s.remember(next, asked)
	return next, nil
}

// Orphans returns the subjects of the objects that m does not name.
func (s *Store) Orphans(ctx context.Context, m *Manifest) ([]string, error) {
	kept := []streams.ObjectRef{m.self}
	for _, seg := range m.Segments {
		kept = append(kept, seg.Object, seg.Index)
	}
	return s.bucket.Orphans(ctx, kept)
}

// Fence swaps m for itself. No writer whose objects were then orphans can commit any more.
func (s *Store) Fence(ctx context.Context, m *Manifest) (*Manifest, error) {
	return s.swap(ctx, m, new(*m))
}

// Sweep overwrites and deletes orphans that were listed before a [Store.Fence].
func (s *Store) Sweep(ctx context.Context, orphans []string) error {
	return s.bucket.Shred(ctx, orphans)
}
