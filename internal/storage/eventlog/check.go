package eventlog

import (
	"context"
	"errors"
	"slices"
	"time"

	"jobledger/internal/errs"
	"jobledger/internal/storage/archive"
	"jobledger/internal/storage/format"
	"jobledger/internal/storage/streams"
)

// Parts returns the streams that the log is kept in.
func (l *Log) Parts() []streams.Part {
	if l.backup != nil {
		return nil
	}
	live := streams.Part{
		Stream: l.stream, Sound: sound,
		InUse: func(ctx context.Context, flaws []streams.Flaw) ([]streams.Flaw, error) {
			m, err := l.readableManifest(ctx)
			if err != nil {
				return nil, err
			}
			return slices.DeleteFunc(flaws, func(f streams.Flaw) bool { return f.Sequence <= m.Through() }), nil
		},
		Heal: func(ctx context.Context, flaws []streams.Flaw) error {
			return l.Archive(ctx, flaws[len(flaws)-1].Sequence)
		},
	}
	return append([]streams.Part{live, l.bodies.Part(l.renewBodies)}, l.store.Parts(l.renewArchive)...)
}

func (l *Log) renewBodies(ctx context.Context, flawed func(streams.ObjectRef) bool) error {
	return l.bodies.Renew(ctx, flawed, func(owner string) (bool, error) {
		entries, err := l.archivedJob(ctx, l.store.Manifest, format.JIDOf([]byte(owner)))
		return entries.RemovedBy != 0, err
	})
}

func (l *Log) renewArchive(ctx context.Context, flawed func(streams.ObjectRef) bool) error {
	a := &archiving{Log: l, flawed: flawed}
	return a.run(ctx, a.all)
}

// NoteHealing records that a NATS server had lost something, for every server's [Log.Stats].
func (l *Log) NoteHealing(ctx context.Context, server, what string) error {
	return l.store.NoteHealing(ctx, archive.Healing{Server: server, What: what, At: time.Now().UTC()})
}

// CheckArchive reads every segment anew, and returns what is wrong with each.
func (l *Log) CheckArchive(ctx context.Context) (damage []error, _ error) {
	return l.checkSegments(ctx, everySegment, nothingMore)
}

func everySegment(archive.Segment) bool { return true }
func nothingMore(archive.Segment) error { return nil }

func (l *Log) checkSegments(ctx context.Context, chosen func(archive.Segment) bool, checked func(archive.Segment) error) (damage []error, _ error) {
	m, err := l.manifest(ctx)
	for next := uint64(1); err == nil && next <= m.Through(); {
		s := m.From(next)[0]
		if !chosen(s) {
			next = s.Last + 1
			continue
		}
		err = l.archive.Check(ctx, m, s)
		switch {
		case errors.Is(err, archive.ErrChanged):
			m, err = l.manifest(ctx)
			continue
		case errors.Is(err, errs.ErrMissingOrAltered):
			l.noteDamage(err)
			damage, err = append(damage, err), nil
		case err == nil:
			err = checked(s)
		}
		next = s.Last + 1
	}
	if errors.Is(err, errs.ErrDamaged) {
		return append(damage, err), nil
	}
	return damage, classify(ctx, "read the archive", err)
}

// ReadArchived reads all segments and their large bodies at a pace. [Log.Stats] then has what is lost.
func (l *Log) ReadArchived(ctx context.Context, pace streams.Pace) error {
	_, err := l.checkSegments(ctx, everySegment, func(s archive.Segment) error {
		for _, seq := range s.Bodies {
			if err := l.readAll(ctx, Filter{After: seq - 1, Through: seq}, pace); err != nil {
				return err
			}
		}
		return pace(ctx, s.Object.Size)
	})
	return err
}

// ReadLive is like ReadArchived for the stream.
func (l *Log) ReadLive(ctx context.Context, pace streams.Pace) error {
	m, err := l.readableManifest(ctx)
	if err != nil {
		return err
	}
	return l.readAll(ctx, Filter{After: m.Through()}, pace)
}

func (l *Log) readAll(ctx context.Context, f Filter, pace streams.Pace) error {
	for m, err := range l.walk(ctx, f, false) {
		size := len(m.Data) + 512
		if err == nil && m.PointsToObject() {
			size, err = l.checkBody(ctx, m)
		}
		if err == nil {
			err = pace(ctx, size)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkBody holds one part at a time, and leaves it to a reader to explain one that is missing.
func (l *Log) checkBody(ctx context.Context, m format.Entry) (size int, _ error) {
	p, _ := format.PointerOf(m)
	for i := range p.Parts {
		part, err := l.bodies.Read(ctx, p.Part(i), format.OwnerOf(m), format.PartSize)
		if streams.ObjectMissing(err) {
			_, err = l.Decode(ctx, m)
			return size, err
		} else if err != nil {
			return size, classify(ctx, "fetch a large body", err)
		}
		size += len(part)
	}
	return size, nil
}
