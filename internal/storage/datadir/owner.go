package datadir

import (
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

func uidOf(info fs.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Uid) }

func isOurs(info fs.FileInfo) bool { return uidOf(info) == os.Geteuid() }

func ownerOf(info fs.FileInfo) string { return userName(uidOf(info)) }

func userName(uid int) string {
	if u, err := user.LookupId(strconv.Itoa(uid)); err == nil {
		return u.Username
	}
	return strconv.Itoa(uid)
}

// checkOwners refuses stored files that another user has left closed to us. NATS would take them for lost.
func checkOwners(dir string) error {
	for _, name := range []string{"jetstream", Views} {
		err := filepath.WalkDir(filepath.Join(dir, name), func(path string, _ fs.DirEntry, _ error) error {
			if unix.Access(path, unix.R_OK|unix.W_OK) == nil {
				return nil
			} else if info, err := os.Stat(path); err == nil && !isOurs(info) {
				return fmt.Errorf("%s belongs to user %s, and this user cannot open it: as root, run chown -R %s %s", path, ownerOf(info), userName(os.Geteuid()), dir)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
