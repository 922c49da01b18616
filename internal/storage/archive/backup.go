package archive

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strconv"

	"jobledger/internal/errs"
	"jobledger/internal/storage/streams"
)

// BackupManifest is the name of the file that lists the rest of a backup.
const BackupManifest = "backup.json"

// BackupName matches the names of a backup's other files, with the kind of file and its key.
var BackupName = regexp.MustCompile(`^(?:(segments)/([0-9a-f]{64})\.seg|(bodies)/(\d{1,19})\.body)$`)

// SegmentFile names the file of a segment.
func SegmentFile(r streams.ObjectRef) string { return "segments/" + r.SHA256 + ".seg" }

// BodyFile names the file of an entry's large body.
func BodyFile(seq uint64) string { return "bodies/" + strconv.FormatUint(seq, 10) + ".body" }

// ForBackup returns m without what only its own object store can use.
func (m *Manifest) ForBackup() *Manifest {
	portable := &Manifest{Format: m.Format, Segments: []Segment{}}
	for _, s := range m.Segments {
		s.Object.Name, s.Object.NUID, s.Index = "", "", streams.ObjectRef{}
		portable.Segments = append(portable.Segments, s)
	}
	return portable
}

// A Backup is an archive in files.
type Backup struct {
	manifest *Manifest
	read     func(context.Context, string) ([]byte, error)
}

// OpenBackup reads the manifest of a backup.
func OpenBackup(ctx context.Context, read func(context.Context, string) ([]byte, error)) (*Backup, error) {
	text, err := read(ctx, BackupManifest)
	if err != nil {
		return nil, err
	}
	m, err := Parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", BackupManifest, err)
	}
	return &Backup{manifest: m.ForBackup(), read: read}, nil
}

// Manifest implements [Source].
func (b *Backup) Manifest(context.Context) (*Manifest, error) { return b.manifest, nil }

// Fetch implements [Source].
func (b *Backup) Fetch(ctx context.Context, r streams.ObjectRef) ([]byte, error) {
	content, err := b.File(ctx, SegmentFile(r))
	if err != nil {
		return nil, err
	}
	return content, r.Check(content)
}

// File returns one of the backup's files. One that is not there is damage.
func (b *Backup) File(ctx context.Context, name string) ([]byte, error) {
	if !BackupName.MatchString(name) {
		return nil, fmt.Errorf("%w: %.100q is no file of a backup", errs.ErrMissingOrAltered, name)
	}
	content, err := b.read(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: the backup has no file %s", errs.ErrMissingOrAltered, name)
	}
	return content, err
}
