package history

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"

	"jobledger/internal/api"
	"jobledger/internal/storage/archive"
	"jobledger/internal/storage/datadir"
	"jobledger/internal/storage/format"
	"jobledger/ledger"
)

// A BackupSource is a ledger to back up.
type BackupSource interface {
	// BackupFile is like [eventlog.Log.BackupFile], with the manifest of [DescribeBackup].
	BackupFile(ctx context.Context, name string) ([]byte, error)
	// CheckpointAt returns the head that the tree had at a size above 0.
	CheckpointAt(ctx context.Context, size uint64) (api.Checkpoint, error)
}

// A BackupResult says what a backup did.
type BackupResult struct {
	Events      uint64 `json:"events"`
	Root        string `json:"root"`
	Copied      int    `json:"copied"`
	CopiedBytes int    `json:"copied_bytes"`
	Kept        int    `json:"kept"`
	Deleted     int    `json:"deleted"`
	// Lost counts the events and large bodies that the ledger no longer has.
	Lost uint64 `json:"lost"`
}

const lockFile = ".lock"

var subdirectories = []string{"segments", "bodies"}

// WriteBackup brings the backup in dir up to date. The manifest is replaced last, so
// dir holds a whole backup at every moment if it held one before.
func WriteBackup(ctx context.Context, from BackupSource, dir string) (BackupResult, error) {
	lock, err := claim(dir)
	if err != nil {
		return BackupResult{}, err
	}
	defer lock.Close()
	w := &backupWriter{from: from, dir: dir, mayLose: math.MaxUint64}
	if err := w.readOld(ctx); err != nil {
		return BackupResult{}, err
	}
	// A file that is gone was replaced by a removal since the manifest was made.
	for attempt := 1; ; attempt++ {
		if err := w.update(ctx); err == nil || api.ErrorOf(err).Kind != api.NotFound || attempt == 5 {
			return w.BackupResult, err
		}
	}
}

func unusable(dir string, err error) error {
	return fmt.Errorf("%w: cannot write the backup in %s (%w): make room, or choose another directory", ledger.ErrInvalid, dir, err)
}

func claim(dir string) (*flock.Flock, error) {
	entries, _ := os.ReadDir(dir) // what matters of an error comes again below
	ours := func(e fs.DirEntry) bool { return e.Name() == lockFile || e.Name() == archive.BackupManifest }
	entries = slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return e.Name() == "lost+found" })
	if len(entries) > 0 && !slices.ContainsFunc(entries, ours) {
		return nil, fmt.Errorf("%w: %s holds other files: give an empty directory, or that of an earlier backup", ledger.ErrInvalid, dir)
	}
	lock := flock.New(filepath.Join(dir, lockFile))
	locked, err := false, os.MkdirAll(dir, 0o700)
	if err == nil {
		locked, err = lock.TryLock()
	}
	for _, sub := range subdirectories {
		err = errors.Join(err, os.MkdirAll(filepath.Join(dir, sub), 0o700))
	}
	if err != nil {
		return nil, errors.Join(unusable(dir, err), lock.Close())
	} else if !locked {
		return nil, fmt.Errorf("%w: another backup is writing to %s: wait for it", ledger.ErrUnavailable, dir)
	}
	return lock, nil
}

type backupWriter struct {
	BackupResult
	from BackupSource
	dir  string
	// mayLose is how much the backup that is there lacks, if there is one.
	mayLose uint64
}

// readOld refuses to replace a backup that the ledger does not extend: it may
// be the only true copy.
func (w *backupWriter) readOld(ctx context.Context) error {
	old, head, err := ReadBackup(ctx, BackupIn(w.dir))
	if errors.Is(err, fs.ErrNotExist) || err == nil && head.Size == 0 {
		return nil
	} else if err != nil {
		return fmt.Errorf("the backup in %s: %w; leave it as it is, and back up to a new directory", w.dir, err)
	}
	now, err := w.from.CheckpointAt(ctx, head.Size)
	if err != nil && api.ErrorOf(err).Kind != api.NotFound {
		return err
	} else if err != nil || now.Root != head.Root.String() {
		return fmt.Errorf("%w: the ledger does not extend the backup in %s: that is another ledger's, or this one has lost or changed events. "+
			"Keep it, run ledger replay --verify, and back up to a new directory", ledger.ErrDamaged, w.dir)
	}
	w.mayLose = old.Lost()
	return nil
}

func (w *backupWriter) update(ctx context.Context) error {
	text, err := w.from.BackupFile(ctx, archive.BackupManifest)
	if err != nil {
		return err
	}
	c, head, err := ReadBackup(ctx, func(context.Context, string) ([]byte, error) { return text, nil })
	if err != nil {
		return err
	}
	w.Events, w.Root, w.Kept = head.Size, head.Root.String(), 0
	for _, s := range c.Segments {
		stored, err := w.ensure(ctx, archive.SegmentFile(s.Object), s.Object.Check)
		if err == nil && s.Bodies != nil {
			err = w.copyBodies(ctx, stored, s.Bodies, &c)
		}
		if err != nil {
			return err
		}
	}
	w.Lost = c.Lost()
	if w.Lost > w.mayLose {
		return fmt.Errorf("%w: the ledger has lost events since the backup in %s, which is left as it was for the way back. "+
			"Run ledger repair --from %[2]s, or else back up to a new directory; see docs/how-to/damage.md", ledger.ErrDamaged, w.dir)
	}
	text, _ = json.MarshalIndent(c, "", "\t") // always encodes
	if err := datadir.Replace(filepath.Join(w.dir, archive.BackupManifest), text); err != nil {
		return unusable(w.dir, err)
	}
	return w.prune(c.names())
}

// ensure returns a file's content, and copies it unless what is there is whole.
// Reading that costs no transfer, and finds a file that has rotted.
func (w *backupWriter) ensure(ctx context.Context, name string, check func([]byte) error) ([]byte, error) {
	if !archive.BackupName.MatchString(name) {
		return nil, fmt.Errorf("the server lists a file %.100q", name)
	}
	content, err := BackupIn(w.dir)(ctx, name)
	if err == nil && check(content) == nil {
		w.Kept++
		return content, nil
	}
	if content, err = w.from.BackupFile(ctx, name); err != nil {
		return nil, err
	}
	if err := datadir.Replace(filepath.Join(w.dir, name), content); err != nil {
		return nil, unusable(w.dir, err)
	}
	w.Copied, w.CopiedBytes = w.Copied+1, w.CopiedBytes+len(content)
	return content, nil
}

func (w *backupWriter) copyBodies(ctx context.Context, stored []byte, bodies []uint64, c *Backup) error {
	s, err := format.DecodeSegment(stored)
	for i := 0; err == nil && i < s.Len(); i++ {
		if !slices.Contains(bodies, s.Head(i).Seq) {
			continue
		}
		m := s.At(i)
		_, err = w.ensure(ctx, archive.BodyFile(m.Seq), func(body []byte) error {
			m.Object = body
			if format.Decode(m).Unreadable != "" {
				return ledger.ErrDamaged
			}
			return nil
		})
		if failure, ok := errors.AsType[*api.Error](err); ok && (failure.Kind == api.Damaged || failure.Kind == api.Invalid) {
			c.LostBodies, err = append(c.LostBodies, m.Seq), nil
		}
	}
	return err
}

// prune deletes the files that were replaced, and those of interrupted runs.
func (w *backupWriter) prune(listed []string) error {
	slices.Sort(listed)
	for _, sub := range subdirectories {
		entries, err := os.ReadDir(filepath.Join(w.dir, sub))
		for i := 0; i < len(entries) && err == nil; i++ {
			name := sub + "/" + entries[i].Name()
			if _, found := slices.BinarySearch(listed, name); !found && (archive.BackupName.MatchString(name) || datadir.IsUnfinished(name)) {
				w.Deleted, err = w.Deleted+1, os.Remove(filepath.Join(w.dir, name))
			}
		}
		if err != nil {
			return unusable(w.dir, err)
		}
	}
	return nil
}
