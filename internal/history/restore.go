package history

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"jobledger/internal/api"
	"jobledger/internal/auth"
	"jobledger/internal/storage/archive"
	"jobledger/internal/storage/eventlog"
	"jobledger/internal/storage/format"
	"jobledger/jid"
	"jobledger/ledger"
)

// PackBackup writes a backup as a tar stream, in the order in which [Restore] reads.
// It leaves out the files that are missing, which the restore then names.
func PackBackup(ctx context.Context, files ledger.Files, to io.Writer) error {
	c, _, err := ReadBackup(ctx, files)
	if err != nil {
		return err
	}
	w := tar.NewWriter(to)
	for _, name := range append([]string{archive.BackupManifest}, c.names()...) {
		if name != archive.BackupManifest && !archive.BackupName.MatchString(name) {
			continue
		}
		content, err := files(ctx, name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err == nil {
			err = w.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: int64(len(content))})
		}
		if err == nil {
			_, err = w.Write(content)
		}
		if err != nil {
			return err
		}
	}
	return w.Close()
}

// maxFile allows for the largest body.
const maxFile = ledger.MaxData + 2<<20

// unpack returns the files of a tar stream, each of which but the manifest can
// be read once, in order.
func unpack(from io.Reader) ledger.Files {
	r := tar.NewReader(from)
	var manifest []byte
	return func(_ context.Context, name string) ([]byte, error) {
		if name == archive.BackupManifest && manifest != nil {
			return manifest, nil
		}
		header, err := r.Next()
		switch {
		case errors.Is(err, io.EOF), err == nil && header.Name != name:
			return nil, fmt.Errorf("%s: %w", name, fs.ErrNotExist)
		case err != nil:
			return nil, fmt.Errorf("%w: the backup was cut short on its way: %w", ledger.ErrInvalid, err)
		case header.Size > maxFile:
			return nil, fmt.Errorf("%w: %s is larger than any file of a backup", ledger.ErrLimit, name)
		}
		content, err := io.ReadAll(r)
		if name == archive.BackupManifest {
			manifest = content
		}
		return content, err
	}
}

// Restore installs a packed backup in an empty ledger, if its events give the
// root that it was signed with. Its tokens and rules are in force before its events show.
func Restore(ctx context.Context, log *eventlog.Log, jids *jid.Allocator, restorer AccessRestorer, packed io.Reader) (api.Restored, error) {
	files := unpack(packed)
	c, signed, err := ReadBackup(ctx, files)
	if err != nil {
		return api.Restored{}, err
	}
	var tree format.TreeEdge
	var size uint64
	logged := auth.Logged{}
	var access *api.RestoredAccess
	padTo := func(seq uint64) {
		for ; size < seq; size++ {
			tree.Add(format.Entry{Seq: size + 1, Lost: "lost"}.Hash())
		}
	}
	err = log.Restore(ctx, c.withLosses(files), func(m *format.Entry) error {
		if m != nil {
			padTo(m.Seq - 1)
			tree.Add(m.Hash())
			logged.Read(*m)
			size++
			return nil
		}
		padTo(c.Through())
		if err := c.checkRoot(tree.Head(), signed); err != nil {
			return err
		}
		var err error
		if access, err = restorer.restore(ctx, c.access, logged); err != nil {
			return err
		}
		return jids.Raise(ctx, c.LastJID)
	})
	return api.Restored{Events: size, Root: tree.Head().Root.String(), Lost: c.Lost(), Access: access}, err
}

// checkRoot allows that a ledger with holes signed what it had seen before it lost that.
func (c Backup) checkRoot(got, signed format.TreeHead) error {
	if got != signed && (c.Lost() == 0 || got.Size != signed.Size) {
		return fmt.Errorf("%w: the backup's events do not give the root that it was signed with", ledger.ErrDamaged)
	}
	return nil
}

// withLosses gives an empty file, as [eventlog.Log.Restore] takes it, for just the
// bodies that are listed as lost.
func (c Backup) withLosses(files ledger.Files) ledger.Files {
	return func(ctx context.Context, name string) ([]byte, error) {
		if slices.ContainsFunc(c.LostBodies, func(seq uint64) bool { return archive.BodyFile(seq) == name }) {
			return nil, nil
		}
		content, err := files(ctx, name)
		if err == nil && len(content) == 0 {
			err = fs.ErrNotExist
		}
		return content, err
	}
}
