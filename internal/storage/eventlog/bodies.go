package eventlog

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/errs"
	"jobledger/internal/event"
	"jobledger/internal/storage/archive"
	"jobledger/internal/storage/format"
	"jobledger/internal/storage/streams"
)

// seal returns the header by which the ledger knows a pointer in the stream for its own.
func (l *Log) seal(owner string, pointer []byte) string {
	return l.keyed(append([]byte(owner+" "), pointer...))
}

// dangling reports whether a message whose body cannot be had never had one. Anybody who may
// publish can send a pointer to nothing, and that is no damage.
func (l *Log) dangling(ctx context.Context, m format.Entry) (bool, error) {
	manifest, err := l.readableManifest(ctx)
	if err != nil {
		return false, err
	} else if m.Seq <= manifest.Through() {
		return slices.Contains(manifest.From(m.Seq)[0].Dangling, m.Seq), nil
	}
	return !l.wrotePointer(m), nil
}

// wrotePointer reports whether a pointer in the stream counts as the ledger's own.
func (l *Log) wrotePointer(m format.Entry) bool {
	return m.Seq <= l.unsealed || m.Get(format.HeaderSeal) == l.seal(format.OwnerOf(m), m.Data)
}

// danglingIn returns the sequences of a new segment's pointers to nothing.
func (l *Log) danglingIn(ctx context.Context, s archive.Segment, entries *format.Segment) (dangling []uint64, _ error) {
	for _, seq := range s.Bodies {
		m := entries.At(entries.Search(seq))
		if l.wrotePointer(m) {
			continue
		}
		if e, err := l.Decode(ctx, m); err != nil {
			return nil, err
		} else if e.Unreadable != "" || e.Direct || e.RemovedBy != 0 {
			dangling = append(dangling, seq)
		}
	}
	return dangling, nil
}

// putBody stores the body of an event on the subject owner.
func (l *Log) putBody(ctx context.Context, owner, name string, body []byte) (format.Pointer, error) {
	sum := sha256.Sum256(body)
	p := format.Pointer{Name: name, SHA256: sum[:]}
	for part := range slices.Chunk(body, format.PartSize) {
		if _, err := l.bodies.Put(ctx, p.Part(p.Parts), owner, part); err != nil {
			l.dropBody(ctx, p)
			return format.Pointer{}, writeFailure(ctx, "store a large body", err)
		}
		p.Parts++
	}
	return p, nil
}

// dropBody deletes a body that no event points to. A failure wastes only space.
func (l *Log) dropBody(ctx context.Context, p format.Pointer) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Duration(1+p.Parts)*patience)
	defer cancel()
	for i := range p.Parts {
		_ = l.bodies.DeleteNamed(ctx, p.Part(i))
	}
}

// Body returns the large body that a message points to, for its Object.
// A body is stored before its event, so one that the store denies having will
// not come: the error then matches [errs.ErrDamaged].
func (l *Log) Body(ctx context.Context, m format.Entry) ([]byte, error) {
	p, err := format.PointerOf(m)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errs.ErrInvalid, err)
	}
	var body []byte
	if l.backup != nil {
		body, err = l.backup.File(ctx, archive.BodyFile(m.Seq))
	} else {
		body, err = l.fetchParts(ctx, format.OwnerOf(m), p)
	}
	if err != nil {
		err = fmt.Errorf("its body is %w", err)
	} else {
		err = p.Check(body)
	}
	if errors.Is(err, streams.ErrUnsure) {
		return nil, fmt.Errorf("%w: %w", errs.ErrUnavailable, err)
	}
	return body, classify(ctx, "fetch a large body", err)
}

func (l *Log) fetchParts(ctx context.Context, owner string, p format.Pointer) (body []byte, _ error) {
	if p.Parts > 1 {
		body = make([]byte, 0, p.Parts*format.PartSize)
	}
	for i := range p.Parts {
		// A publisher is believed about its own subject, not about another's body.
		part, err := l.bodies.Read(ctx, p.Part(i), owner, format.PartSize)
		if err != nil {
			return nil, err
		}
		body = append(body, part...)
	}
	return body, nil
}

// withBody has write publish a draft, whose body it first moves to the object store if that is large.
func (l *Log) withBody(ctx context.Context, d *Draft, write func() (event.Receipt, error)) (event.Receipt, error) {
	if !d.Large {
		return write()
	}
	owner := d.FirstSubject().String()
	p, err := l.putBody(ctx, owner, rand.Text(), d.msg.Data)
	if err != nil {
		return event.Receipt{}, err
	}
	d.msg.Data, _ = msgpack.Marshal(p) // always encodes
	d.msg.Header.Set(format.BodyHeader, "object")
	d.msg.Header.Set(format.HeaderSeal, l.seal(owner, d.msg.Data))
	// After an error the event may exist, so its body has to stay.
	receipt, err := write()
	if receipt.Outcome == event.Duplicate || receipt.Outcome == event.Removed || errors.Is(err, errs.ErrOvertaken) {
		l.dropBody(ctx, p)
	}
	return receipt, err
}
