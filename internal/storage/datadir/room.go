package datadir

import "golang.org/x/sys/unix"

// Space returns the bytes that are free on a directory's disk, and its size.
func Space(dir string) (free, size uint64, _ error) {
	var fs unix.Statfs_t
	err := unix.Statfs(dir, &fs)
	return fs.Bavail * uint64(fs.Bsize), fs.Blocks * uint64(fs.Bsize), err
}
