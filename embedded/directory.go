package embedded

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"jobledger/internal/datadir"
)

// ErrLocked reports that another process runs a server on the directory.
var ErrLocked = errors.New("another process has the data directory open")

const directoryFormat = 1

// identity is what a data directory records about itself.
type identity struct {
	Format int    `json:"format"`
	Mode   string `json:"mode"`
}

// claim locks dir and checks that it is ours to open. nats-server takes no
// lock of its own, and two on one directory would destroy it.
func claim(dir string) (*flock.Flock, error) {
	if err := datadir.Prepare(dir); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(dir, datadir.OwnerLock))
	if ok, err := lock.TryLock(); err != nil {
		return nil, datadir.Unusable(dir, err)
	} else if !ok {
		pid, _ := os.ReadFile(lock.Path())
		return nil, fmt.Errorf("%s: %w (pid %s)", dir, ErrLocked, bytes.TrimSpace(pid))
	}
	_ = os.WriteFile(lock.Path(), fmt.Appendln(nil, os.Getpid()), 0o600) // only for messages
	if err := checkIdentity(dir); err != nil {
		return nil, errors.Join(err, lock.Unlock())
	}
	return lock, nil
}

func checkIdentity(dir string) error {
	path := filepath.Join(dir, datadir.Identity)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		text = fmt.Appendf(nil, "{\"format\": %d, \"mode\": \"embedded\"}\n", directoryFormat)
		err = datadir.WriteOnce(path, text)
	}
	if err != nil {
		return datadir.Unusable(dir, err)
	}
	var id identity
	switch err := json.Unmarshal(text, &id); {
	case err != nil:
		return fmt.Errorf("%s is damaged; restore it, or delete it if the directory holds an embedded ledger: %w", path, err)
	case id.Format > directoryFormat:
		return fmt.Errorf("%s has format %d and this version reads %d: upgrade the ledger", dir, id.Format, directoryFormat)
	case id.Mode != "embedded":
		return fmt.Errorf("%s belongs to a ledger in mode %q, not an embedded one: start its server", dir, id.Mode)
	}
	return nil
}
