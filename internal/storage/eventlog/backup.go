package eventlog

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"
	"strconv"

	"jobledger/internal/errs"
	"jobledger/internal/storage/archive"
	"jobledger/internal/storage/format"
)

// Files reads the files of a backup by name. A missing one is [fs.ErrNotExist].
//
// "backup.json" lists the others.
type Files func(ctx context.Context, name string) ([]byte, error)

// OpenBackup returns a log that reads a backup, and needs no JetStream.
func OpenBackup(ctx context.Context, files Files) (*Log, error) {
	b, err := archive.OpenBackup(ctx, files)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: this is no backup: %w", errs.ErrInvalid, err)
	} else if err != nil {
		return nil, classify(ctx, "open the backup", err)
	}
	return &Log{backup: b, archive: archive.NewReader(b)}, nil
}

// BackupFile is the log as [Files]. Asking for "backup.json" archives everything.
// If a file that it lists is gone, a removal or a merge has replaced it: start again.
func (l *Log) BackupFile(ctx context.Context, name string) ([]byte, error) {
	if name == archive.BackupManifest {
		return l.backupManifest(ctx)
	}
	gone := fmt.Errorf("%.100q: %w (%w)", name, errs.ErrNotFound, fs.ErrNotExist)
	match := archive.BackupName.FindStringSubmatch(name)
	if match == nil {
		return nil, gone
	}
	if seq, err := strconv.ParseUint(match[4], 10, 64); err == nil {
		m, err := l.messageAt(ctx, seq)
		if err != nil {
			return nil, err
		} else if !m.PointsToObject() {
			return nil, gone
		}
		return l.Body(ctx, m)
	}
	m, err := l.manifest(ctx)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(m.Segments, func(s archive.Segment) bool { return s.Object.SHA256 == match[2] })
	if i < 0 {
		return nil, gone
	}
	stored, err := l.archive.Stored(ctx, m, m.Segments[i])
	if errors.Is(err, archive.ErrChanged) {
		return nil, gone
	}
	return stored, classify(ctx, "read the archive", err)
}

func (l *Log) backupManifest(ctx context.Context) ([]byte, error) {
	if err := l.Writable(); err != nil {
		return nil, err
	}
	l.holdMerges(ctx)
	for {
		if err := l.Archive(ctx, math.MaxUint64); err != nil {
			return nil, err
		}
		m, err := l.manifest(ctx)
		if err != nil {
			return nil, err
		} else if len(m.Pending) == 0 {
			return json.Marshal(m.ForBackup())
		}
	}
}

// Restore installs a backup in a log that is empty, and fails with [errs.ErrInvalid]
// in any other. Nothing is published anew, so times and hashes stay as they were.
//
// It asks for each file once: "backup.json", and then each segment followed by its
// large bodies. It takes an empty body for one that is known to be lost.
//
// If accept is not nil, it is shown each message, and has the last word when it
// is called with nil. Until then the log stays empty.
func (l *Log) Restore(ctx context.Context, files Files, accept func(*format.Entry) error) error {
	if err := l.Writable(); err != nil {
		return err
	}
	if err := l.checkEmpty(ctx); err != nil {
		return err
	}
	from, err := OpenBackup(ctx, files)
	if err != nil {
		return err
	}
	base, err := l.manifest(ctx)
	if err != nil {
		return err
	}
	if accept == nil {
		accept = func(*format.Entry) error { return nil }
	}
	listed, _ := from.manifest(ctx) // in memory
	segments := make([]archive.Segment, len(listed.Segments))
	for i, s := range listed.Segments {
		if segments[i], err = l.install(ctx, from, listed, s, accept); err != nil {
			return classify(ctx, "restore", err)
		}
	}
	if err := accept(nil); err != nil || len(segments) == 0 {
		return err
	}

	l.appending.Lock()
	defer l.appending.Unlock()
	if err := l.checkEmpty(ctx); err != nil {
		return err
	}
	restored := *base
	restored.Restored = listed.Through()
	m, err := l.store.Commit(ctx, &restored, segments, nil)
	if err == nil {
		l.OnStep("committed")
		err = l.stream.PurgeThrough(context.WithoutCancel(ctx), m.Through())
	}
	return classify(ctx, "restore", err)
}

// Restored returns the last event that came from a backup, or 0.
func (l *Log) Restored(ctx context.Context) (uint64, error) {
	m, err := l.readableManifest(ctx)
	if err != nil {
		return 0, err
	}
	return m.Restored, nil
}

func (l *Log) checkEmpty(ctx context.Context) error {
	head, err := l.Head(ctx)
	if err == nil && head > 0 {
		err = fmt.Errorf("%w: this ledger has %d events; restore into an empty one, such as a new --data directory", errs.ErrInvalid, head)
	}
	return err
}

func (l *Log) install(ctx context.Context, from *Log, listed *archive.Manifest, s archive.Segment, accept func(*format.Entry) error) (archive.Segment, error) {
	stored, err := from.archive.Stored(ctx, listed, s)
	if err != nil {
		return s, err
	}
	var decoded *format.Segment
	if s, decoded, err = l.store.Install(ctx, s, stored); err != nil {
		return s, err
	}
	for i := 0; i < decoded.Len() && err == nil; i++ {
		m := decoded.At(i)
		if err = accept(&m); err != nil || !slices.Contains(s.Bodies, m.Seq) {
			continue
		}
		var content []byte
		if content, err = from.backup.File(ctx, archive.BodyFile(m.Seq)); err != nil {
			return s, fmt.Errorf("the body of event %d is %w", m.Seq, err)
		}
		_, err = l.installBody(ctx, m, content)
	}
	return s, err
}

// installBody stores a message's body unless it is there already, and reports whether it has.
func (l *Log) installBody(ctx context.Context, m format.Entry, content []byte) (bool, error) {
	p, err := format.PointerOf(m)
	if err != nil || len(content) == 0 {
		return false, nil //nolint:nilerr // it is as unreadable here as it was there
	}
	if err := p.Check(content); err != nil {
		return false, fmt.Errorf("event %d: %w", m.Seq, err)
	}
	if left, err := l.fetchParts(ctx, format.OwnerOf(m), p); err == nil && bytes.Equal(left, content) {
		return false, nil
	} else if err != nil && !errors.Is(err, errs.ErrMissingOrAltered) {
		return false, err
	}
	l.dropBody(ctx, p)
	_, err = l.putBody(ctx, format.OwnerOf(m), p.Name, content)
	return err == nil, err
}
