// Package datadir knows what is where in a data directory, and keeps it closed
// to other users.
package datadir

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// The entries of a data directory, beside nats-server's "jetstream".
const (
	Identity   = "ledger.json"
	OwnerLock  = "owner.lock" // held by the process that runs NATS
	ServeLock  = "serve.lock" // held by `ledger serve`, also while it waits to be the owner
	Socket     = "ledger.sock"
	AdminToken = "admin.token"
	Redaction  = "redaction.yaml" // the rules that serve was last given
	Revoked    = "revoked.json"   // a second copy of the revocations of tokens
	Restored   = "restored.json"  // the redaction rules that a restore has brought
	SigningKey = "checkpoint.key"
	Synced     = "synced.json" // the NATS servers that were found to sync each write
	Views      = "views"
)

// Default returns the data directory of the current user.
func Default() (string, error) {
	if os.Geteuid() == 0 {
		return "/var/lib/ledger", nil
	}
	if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
		return filepath.Join(state, "ledger"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("no default data directory, so pass --data: %w", err)
	}
	return filepath.Join(home, ".local", "state", "ledger"), nil
}

// Prepare creates dir, or checks that it belongs to the current user. An empty
// directory is closed to others. One that holds anything keeps its mode, which
// may be the operator's choice; what the ledger puts there is private anyway.
func Prepare(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return Unusable(dir, err)
	}
	info, err := os.Stat(dir)
	if err != nil {
		return Unusable(dir, err)
	}
	if !isOurs(info) {
		return fmt.Errorf("data directory %s belongs to user %s: start its server, as with systemctl start ledger, run as that user, or choose another directory", dir, ownerOf(info))
	} else if err := checkOwners(dir); err != nil {
		return err
	}
	if mode := info.Mode().Perm(); mode&0o077 != 0 {
		if entries, err := os.ReadDir(dir); err == nil && len(entries) == 0 {
			return Unusable(dir, os.Chmod(dir, mode&0o700))
		}
	}
	return nil
}

// Unusable explains a failure to use dir. It returns nil if err is nil.
func Unusable(dir string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot write to data directory %s (%w): make it writable or choose another", dir, err)
}

// WriteOnce durably creates a private file, whole or not at all, unless it
// exists.
func WriteOnce(path string, content []byte) error { return write(path, content, os.Link) }

// Replace durably writes a private file, whole or not at all.
func Replace(path string, content []byte) error { return write(path, content, os.Rename) }

const unfinished = ".new-"

// IsUnfinished reports whether a file is what an interrupted write left.
func IsUnfinished(path string) bool { return strings.HasPrefix(filepath.Base(path), unfinished) }

func write(path string, content []byte, install func(from, to string) error) error {
	temp, err := os.CreateTemp(filepath.Dir(path), unfinished+"*")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	_, err = temp.Write(content)
	if err := errors.Join(err, temp.Sync(), temp.Close()); err != nil {
		return err
	}
	if err := install(temp.Name(), path); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// ReadOrCreate returns the content of a private file, which the first call writes.
func ReadOrCreate(path, initial string) ([]byte, error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err = WriteOnce(path, []byte(initial)); err == nil {
			text, err = os.ReadFile(path)
		}
	}
	return text, Unusable(filepath.Dir(path), err)
}

// Token returns the directory's admin token, which the first call creates.
func Token(dir string) (string, error) {
	path := filepath.Join(dir, AdminToken)
	text, err := ReadOrCreate(path, rand.Text()+"\n")
	token := strings.TrimSpace(string(text))
	if err == nil && token == "" {
		err = fmt.Errorf("%s is empty: delete it, and a new token is made", path)
	}
	return token, err
}
