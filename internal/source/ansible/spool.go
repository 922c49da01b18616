package ansible

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"jobledger/internal/api/client"
	"jobledger/internal/errs"
	"jobledger/internal/pause"
)

// A Spool is the directory in which the journals for one ledger wait. A process holds a journal's lock while it uses that.
type Spool struct {
	Dir string
	// Connect returns a client of that ledger, and the function that lets go of it.
	Connect func() (*client.Client, func(), error)
}

// SpoolDir returns the directory for a ledger, which is named by its URLs or its data directory.
// Each has its own, so that no run ends up in another ledger than the one that it was meant for.
func SpoolDir(ledger string) string {
	dir := cmp.Or(os.Getenv("ANSIBLE_HOME"), "~/.ansible")
	if rest, ok := strings.CutPrefix(dir, "~/"); ok {
		home, _ := os.UserHomeDir() // without one, the directory cannot be made, which is reported
		dir = home + "/" + rest
	}
	return filepath.Join(dir, "ledger", fmt.Sprintf("%.6x", sha256.Sum256([]byte(ledger))))
}

const (
	journalSuffix = ".jsonl"
	refusedSuffix = ".refused"
	maxSpool      = 1 << 30
)

// Journals returns the paths of those that wait or are being written, oldest first.
func (s Spool) Journals() (paths []string) {
	entries, _ := os.ReadDir(s.Dir) // there may be none yet
	for _, e := range entries {
		if filepath.Ext(e.Name()) == journalSuffix {
			paths = append(paths, filepath.Join(s.Dir, e.Name()))
		}
	}
	return paths
}

// create returns a new journal. A full spool keeps what it has, and refuses this one.
func (s Spool) create() (*journal, error) {
	var used int64
	for _, path := range s.Journals() {
		if info, err := os.Stat(path); err == nil {
			used += info.Size()
		}
	}
	if used > maxSpool {
		return nil, fmt.Errorf("%s is full", s.Dir)
	}
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(s.Dir, time.Now().UTC().Format("20060102T150405.000000-*"))
	if err != nil {
		return nil, err
	}
	// It gets its suffix once it is locked, or another process would take it for a run that has ended.
	j, err := lockJournal(file.Name())
	if err = errors.Join(err, file.Close()); err == nil {
		j.path += journalSuffix
		err = os.Rename(file.Name(), j.path)
	}
	return j, err
}

// Send delivers some journals, and returns the JIDs of their runs. It passes over those that are in use.
func Send(ctx context.Context, c *client.Client, paths []string) (jids []string, refusals error) {
	for _, path := range paths {
		j, err := openJournal(path)
		if errors.Is(err, errInUse) || errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil { // which must not hold up the others
			refusals = errors.Join(refusals, fmt.Errorf("%w: %w", errs.ErrInvalid, err))
			continue
		}
		err = errors.Join(j.deliver(ctx, c, func() {}), j.close())
		switch {
		case errors.Is(err, errs.ErrInvalid):
			refusals = errors.Join(refusals, err)
		case err != nil:
			return jids, err
		case j.run.jid != "":
			jids = append(jids, j.run.jid)
		}
	}
	return jids, refusals
}

// lingerTime is how long a process waits for a ledger that is down. Afterwards, the next run has to send its journals.
const lingerTime = time.Hour

// Linger sends the journals once the ledger is back, unless another process waits for that already.
func (s Spool) Linger(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, lingerTime)
	defer cancel()
	turn := flock.New(filepath.Join(s.Dir, "linger.lock"))
	defer turn.Close()
	if mine, _ := turn.TryLock(); !mine {
		return
	}
	for began := time.Now(); s.Journals() != nil && pause.For(ctx, min(time.Second+time.Since(began)/60, 10*time.Second)); {
		if c, release, err := s.Connect(); err == nil {
			_, _ = Send(ctx, c, s.Journals()) // there is nobody to tell
			release()
		}
	}
}
