package ledger

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"jobledger/internal/archive"
	"jobledger/internal/objects"
	"jobledger/internal/segment"
	"jobledger/internal/streams"
	"jobledger/subjects"
)

// A body that is too big for a message goes into the object store, in parts.
const partSize = 8 << 20

// A pointer stands in the message for a body in the store.
type pointer struct {
	Name   string `json:"name"`
	Parts  int    `json:"parts"`
	SHA256 []byte `json:"sha256"`
}

func (p pointer) part(i int) string { return fmt.Sprintf("body/%s/%d", p.Name, i) }

var errPointer = errors.New("the pointer to its body is malformed")

func pointerOf(m message) (p pointer, _ error) {
	if err := Value(m.Data).Decode(&p); err != nil || len(p.Name) > 64 || p.Parts < 1 || p.Parts > maxBody/partSize+1 {
		return pointer{}, errPointer
	}
	return p, nil
}

func (p pointer) check(body []byte) error {
	if sum := sha256.Sum256(body); !bytes.Equal(sum[:], p.SHA256) {
		return fmt.Errorf("its body is %w: it does not match its digest", objects.ErrDamaged)
	}
	return nil
}

// ownerOf returns what a message's objects are described as: its home subject.
func ownerOf(m message) string {
	s, _ := subjects.Parse(m.Subject)
	return subjects.Subject{Kind: s.Kind, JID: s.JID, Minion: s.Minion}.String()
}

// seal returns the header by which the ledger knows a pointer in the stream for its own.
func (l *Log) seal(owner string, pointer []byte) string {
	return l.keyed(append([]byte(owner+" "), pointer...))
}

// hollow reports whether a message whose body cannot be had never had one. Anybody who may
// publish can send a pointer to nothing, and that is no damage.
func (l *Log) hollow(ctx context.Context, m message) (bool, error) {
	manifest, err := l.readable(ctx)
	if err != nil {
		return false, err
	} else if m.Seq <= manifest.Through() {
		return slices.Contains(manifest.From(m.Seq)[0].Hollow, m.Seq), nil
	}
	return !l.sealed(m), nil
}

func (l *Log) sealed(m message) bool {
	return nats.Header(m.Header).Get(headerSeal) == l.seal(ownerOf(m), m.Data)
}

// hollowIn returns the sequences of a new segment's pointers to nothing.
func (l *Log) hollowIn(ctx context.Context, s archive.Segment, entries *segment.Segment) (hollow []uint64, _ error) {
	for _, seq := range s.Bodies {
		m := entries.At(entries.Search(seq))
		if l.sealed(m) {
			continue
		}
		if e, err := l.decode(ctx, m); err != nil {
			return nil, err
		} else if e.Unreadable != "" || e.Direct || e.RemovedBy != 0 {
			hollow = append(hollow, seq)
		}
	}
	return hollow, nil
}

// putBody stores the body of an event on the subject owner.
func (l *Log) putBody(ctx context.Context, owner, name string, body []byte) (pointer, error) {
	sum := sha256.Sum256(body)
	p := pointer{Name: name, SHA256: sum[:]}
	for part := range slices.Chunk(body, partSize) {
		if _, err := l.bodies.Put(ctx, p.part(p.Parts), owner, part); err != nil {
			l.dropBody(ctx, p)
			return pointer{}, unwritten(ctx, "store a large body", err)
		}
		p.Parts++
	}
	return p, nil
}

// dropBody deletes a body that no event points to. A failure wastes only space.
func (l *Log) dropBody(ctx context.Context, p pointer) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Duration(1+p.Parts)*patience)
	defer cancel()
	for i := range p.Parts {
		_ = l.bodies.DeleteNamed(ctx, p.part(i))
	}
}

// Body returns the large body that a message points to, for its Object.
// A body is stored before its event, so one that the store denies having will
// not come: the error then matches [ErrDamaged].
func (l insider) Body(ctx context.Context, m message) ([]byte, error) {
	p, err := pointerOf(m)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	var body []byte
	if l.backup != nil {
		body, err = l.backup.File(ctx, archive.BodyFile(m.Seq))
	} else {
		body, err = l.fetchParts(ctx, ownerOf(m), p)
	}
	if err != nil {
		err = fmt.Errorf("its body is %w", err)
	} else {
		err = p.check(body)
	}
	if errors.Is(err, streams.ErrUnsure) {
		return nil, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	return body, classify(ctx, "fetch a large body", err)
}

func (l *Log) fetchParts(ctx context.Context, owner string, p pointer) (body []byte, _ error) {
	if p.Parts > 1 {
		body = make([]byte, 0, p.Parts*partSize)
	}
	for i := range p.Parts {
		// A publisher is believed about its own subject, not about another's body.
		part, err := l.bodies.Read(ctx, p.part(i), owner, partSize)
		if err != nil {
			return nil, err
		}
		body = append(body, part...)
	}
	return body, nil
}
