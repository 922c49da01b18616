package datadir

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"runtime"
)

// maxSocketPath is the longest socket path that both Linux and macOS accept.
const maxSocketPath = 103

// Listen opens the directory's socket. The caller must own the directory: a
// socket that is already there is taken for a dead owner's, and removed.
func Listen(dir string) (net.Listener, error) {
	path := filepath.Join(dir, Socket)
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, Unusable(dir, err)
	}
	l, err := withShortPath(path, func(short string) (*net.UnixListener, error) {
		return net.ListenUnix("unix", &net.UnixAddr{Name: short})
	})
	if err != nil {
		return nil, fmt.Errorf("listen on %s: %w", path, err)
	}
	l.SetUnlinkOnClose(false) // the short path is no longer valid
	listener := &socket{UnixListener: l, path: path}
	if err := os.Chmod(path, 0o600); err != nil {
		return nil, errors.Join(Unusable(dir, err), listener.Close())
	}
	return listener, nil
}

type socket struct {
	*net.UnixListener
	path string
}

func (s *socket) Close() error {
	if err := s.UnixListener.Close(); err != nil {
		return err
	}
	_ = os.Remove(s.path) // the next owner removes it otherwise
	return nil
}

// Dial connects to the unix socket at path.
func Dial(ctx context.Context, path string) (net.Conn, error) {
	return withShortPath(path, func(short string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", short)
	})
}

// withShortPath reaches a socket whose path is too long through a descriptor
// of its directory.
func withShortPath[T any](path string, use func(string) (T, error)) (T, error) {
	if len(path) <= maxSocketPath || runtime.GOOS != "linux" {
		return use(path)
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		var none T
		return none, err
	}
	defer dir.Close()
	return use(fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), filepath.Base(path)))
}

// Share opens the directory's socket, and nothing else in it, to a group.
func Share(dir string, gid int) error {
	info, err := os.Stat(dir)
	if err != nil {
		return err
	}
	socket := filepath.Join(dir, Socket)
	if err := errors.Join(os.Chown(dir, -1, gid), os.Chown(socket, -1, gid)); err != nil {
		return err
	}
	return errors.Join(os.Chmod(dir, info.Mode()|0o010), os.Chmod(socket, 0o660))
}

// FromOwner reports whether a connection to the socket is this user's or root's.
func FromOwner(conn net.Conn) (owner bool) {
	if c, ok := conn.(*net.UnixConn); ok {
		if raw, err := c.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { // else it is not
				uid, err := peerUID(int(fd))
				owner = err == nil && (uid == 0 || uid == os.Geteuid())
			})
		}
	}
	return owner
}
