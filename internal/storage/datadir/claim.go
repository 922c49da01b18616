package datadir

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// ErrLocked reports that another process runs a server on the directory.
var ErrLocked = errors.New("another process has the data directory open")

// A ModeError reports a directory of another [Mode] than was asked for.
type ModeError struct{ error }

const directoryFormat = 1

// identity is what a data directory records about itself.
type identity struct {
	Format int  `json:"format"`
	Mode   Mode `json:"mode"`
}

// A Mode says where a directory's events are.
type Mode string

// The modes.
const (
	Embedded Mode = "embedded"
	Cluster  Mode = "cluster"
)

// Claim locks dir and checks that it is of a mode, which a new one then records.
// nats-server takes no lock of its own, and two on one directory would destroy it.
func Claim(dir string, mode Mode) (*flock.Flock, error) {
	if err := Prepare(dir); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(dir, OwnerLock))
	if ok, err := lock.TryLock(); err != nil {
		return nil, Unusable(dir, err)
	} else if !ok {
		pid, _ := os.ReadFile(lock.Path())
		return nil, fmt.Errorf("%s: %w (pid %s)", dir, ErrLocked, bytes.TrimSpace(pid))
	}
	_ = os.WriteFile(lock.Path(), fmt.Appendln(nil, os.Getpid()), 0o600) // only for messages
	if err := checkIdentity(dir, mode); err != nil {
		return nil, errors.Join(err, lock.Unlock())
	}
	return lock, nil
}

func checkIdentity(dir string, mode Mode) error {
	path := filepath.Join(dir, Identity)
	text, err := ReadOrCreate(path, fmt.Sprintf("{\"format\": %d, \"mode\": %q}\n", directoryFormat, mode))
	if err != nil {
		return err
	}
	var id identity
	switch err := json.Unmarshal(text, &id); {
	case err != nil:
		return fmt.Errorf("%s is damaged; restore it, or delete it if the directory holds an embedded ledger: %w", path, err)
	case id.Format > directoryFormat:
		return fmt.Errorf("%s has format %d and this version reads %d: upgrade the ledger", dir, id.Format, directoryFormat)
	case id.Mode == Embedded && mode != Embedded:
		return ModeError{fmt.Errorf("%s holds an embedded ledger, as any command makes one there: move that directory aside, "+
			"and if it has jobs, bring them over with ledger backup and restore", dir)}
	case id.Mode != mode:
		return ModeError{fmt.Errorf("%s belongs to a ledger in mode %q, not an embedded one: start ledger serve with its --nats, or use --server", dir, id.Mode)}
	}
	return nil
}
