package ledger

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"jobledger/internal/streams"
)

const (
	// An object is sent with no flow control, and a stream drops what exceeds
	// 128 MiB of backlog. So a body goes in parts, and few go at once.
	partSize    = 8 << 20
	partsAtOnce = 4
	partTimeout = 30 * time.Second
)

// A bodyStore holds the bodies that are too big for a message.
type bodyStore struct {
	objects jetstream.ObjectStore
	sending chan struct{}
}

// A pointer stands in the message for a body in the store.
type pointer struct {
	Name   string `json:"name"`
	Parts  int    `json:"parts"`
	SHA256 []byte `json:"sha256"`
}

func (p pointer) part(i int) string { return fmt.Sprintf("body/%s/%d", p.Name, i) }

func openBodies(ctx context.Context, js jetstream.JetStream, replicas int) (*bodyStore, error) {
	_, err := streams.Ensure(ctx, js, jetstream.StreamConfig{
		Name:        "OBJ_" + bucketName,
		Subjects:    []string{"$O." + bucketName + ".C.>", "$O." + bucketName + ".M.>"},
		AllowRollup: true,
		Replicas:    replicas,
	})
	if err != nil {
		return nil, err
	}
	objects, err := js.ObjectStore(ctx, bucketName)
	if err != nil {
		return nil, fmt.Errorf("open bucket %s: %w", bucketName, err)
	}
	return &bodyStore{objects: objects, sending: make(chan struct{}, partsAtOnce)}, nil
}

// put stores the body of an event on the subject owner.
func (s *bodyStore) put(ctx context.Context, owner string, body []byte) (pointer, error) {
	sum := sha256.Sum256(body)
	p := pointer{Name: rand.Text(), SHA256: sum[:]}
	for part := range slices.Chunk(body, partSize) {
		if err := s.putPart(ctx, jetstream.ObjectMeta{Name: p.part(p.Parts), Description: owner}, part); err != nil {
			s.remove(ctx, p)
			return pointer{}, unavailable(ctx, "store a large body", err)
		}
		p.Parts++
	}
	return p, nil
}

func (s *bodyStore) putPart(ctx context.Context, meta jetstream.ObjectMeta, part []byte) error {
	select {
	case s.sending <- struct{}{}:
		defer func() { <-s.sending }()
	case <-ctx.Done():
		return ctx.Err()
	}
	ctx, cancel := context.WithTimeout(ctx, partTimeout)
	defer cancel()
	_, err := s.objects.Put(ctx, meta, bytes.NewReader(part))
	return err
}

// remove drops a body that no event points to. A failure wastes only space.
func (s *bodyStore) remove(ctx context.Context, p pointer) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	for i := range p.Parts {
		_ = s.objects.Delete(ctx, p.part(i))
	}
}

// get returns the body that an event on the subject owner points to. A body is
// stored before its event, so one that the store denies having will not come.
func (s *bodyStore) get(ctx context.Context, owner string, encoded Value) ([]byte, error) {
	var p pointer
	if err := encoded.Decode(&p); err != nil || len(p.Name) > 64 || p.Parts > maxBody/partSize+1 {
		return nil, errors.New("the pointer to its body is malformed")
	}
	var body bytes.Buffer
	for i := range p.Parts {
		switch err := s.getPart(ctx, owner, p.part(i), &body); {
		case errors.Is(err, jetstream.ErrObjectNotFound), errors.Is(err, jetstream.ErrBadObjectMeta), errors.Is(err, jetstream.ErrDigestMismatch):
			return nil, fmt.Errorf("object %q of its body: %w", p.part(i), err)
		case err != nil:
			return nil, unavailable(ctx, "fetch a large body", err)
		}
	}
	if sum := sha256.Sum256(body.Bytes()); !bytes.Equal(sum[:], p.SHA256) {
		return nil, errors.New("its body does not match its digest")
	}
	return body.Bytes(), nil
}

func (s *bodyStore) getPart(ctx context.Context, owner, name string, body *bytes.Buffer) error {
	ctx, cancel := context.WithTimeout(ctx, partTimeout)
	defer cancel()
	object, err := s.objects.Get(ctx, name)
	if err != nil {
		return err
	}
	defer object.Close()
	// A publisher is believed about its own subject, not about another's body.
	if info, _ := object.Info(); info.Description != owner {
		return jetstream.ErrObjectNotFound
	}
	// A read that runs out of time can look like a digest mismatch.
	if _, err = io.Copy(body, object); err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}
