package datadir

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"jobledger/internal/errs"
)

// A Cause is a kind of refusal, as the metrics name it.
type Cause string

// The causes.
const (
	NoSpace      Cause = "no_space"
	Quota        Cause = "quota"
	FileTooLarge Cause = "file_too_large"
	ReadOnly     Cause = "read_only"
	Permission   Cause = "permission"
	OtherCause   Cause = "other"
)

// Causes lists them all.
var Causes = []Cause{NoSpace, Quota, FileTooLarge, ReadOnly, Permission, OtherCause}

// A Refusal matches [errs.ErrFull], since callers have to do the same: keep the
// write, and send it again later.
type Refusal struct {
	Cause Cause
	text  string
	file  string // the one that could not be written, if that is known
}

func (r *Refusal) Error() string { return r.text }

// Is implements [errors.Is].
func (*Refusal) Is(target error) bool { return target == errs.ErrFull }

// RefusalOf returns the refusal for a write that has failed.
func RefusalOf(err error) *Refusal {
	cause, step := OtherCause, "check the disk and the system's log"
	switch {
	case errors.Is(err, syscall.ENOSPC):
		cause, step = NoSpace, "make room"
	case errors.Is(err, syscall.EDQUOT):
		cause, step = Quota, "make room, or raise the quota"
	case errors.Is(err, syscall.EFBIG):
		cause, step = FileTooLarge, "lift the server's limit on file sizes (ulimit -f, LimitFSIZE)"
	case errors.Is(err, syscall.EROFS):
		cause, step = ReadOnly, "mount it for writing"
	case errors.Is(err, fs.ErrPermission):
		cause, step = Permission, "let the server's user write there"
	}
	r := &Refusal{Cause: cause, text: fmt.Sprintf("the disk refuses writes (%v): %s, and writes resume by themselves", err, step)}
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		r.file = failed.Path
	}
	return r
}

// CheckRoom refuses a write that would leave less than a reserve free, before the
// disk does. With a reserve of 0, the disk's size decides.
func CheckRoom(dir string, reserve uint64, size int) error {
	free, total, err := Space(dir)
	reserve = cmp.Or(reserve, min(total/20, 256<<20))
	if err != nil || total == 0 || free >= reserve+uint64(size) {
		return nil // where the system cannot tell, the write will
	}
	return &Refusal{Cause: NoSpace, text: fmt.Sprintf("%v: the disk of %s has %s free, and keeps %s back: make room, and writes resume by themselves",
		errs.ErrFull, dir, humanize.IBytes(free), humanize.IBytes(reserve))}
}

// NATS writes messages of up to largestMessage, into files of up to largestBlock.
const largestMessage, largestBlock = 1 << 20, 8 << 20

// Lasts reports whether the disk of dir still refuses. It tries the hardest write that
// NATS makes: small ones may succeed while the next large one is bound to fail.
func (r *Refusal) Lasts(dir string) bool {
	if r.file != "" {
		for _, path := range []string{r.file, filepath.Dir(r.file)} {
			if err := unix.Access(path, unix.W_OK); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return true
			}
		}
	}
	f, err := os.CreateTemp(dir, ".probe-*")
	if err != nil {
		return true
	}
	unlinked := os.Remove(f.Name()) // at once, so that a crash leaves nothing
	content := make([]byte, largestMessage)
	_, _ = rand.Read(content) // a file system may store zeros as nothing
	_, err = f.WriteAt(content, largestBlock-largestMessage)
	return errors.Join(unlinked, err, f.Sync(), f.Close()) != nil
}

// Space returns the bytes that are free on a directory's disk, and its size.
func Space(dir string) (free, size uint64, _ error) {
	var fs unix.Statfs_t
	err := unix.Statfs(dir, &fs)
	return fs.Bavail * uint64(fs.Bsize), fs.Blocks * uint64(fs.Bsize), err
}
