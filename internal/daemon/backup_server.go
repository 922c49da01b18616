package daemon

import (
	"context"
	"log/slog"
	"net"
	"sync"

	"jobledger/internal/api/server"
	"jobledger/internal/auth"
	"jobledger/internal/history"
	"jobledger/internal/storage/eventlog"
)

// A BackupServer serves the events of a backup's directory within this process, so
// that a command reads them as it would a ledger's.
type BackupServer struct {
	node   node
	conns  chan net.Conn
	closed chan struct{}
	close  func()
}

// ServeBackup starts to serve a backup. It writes nothing.
func ServeBackup(ctx context.Context, dir string) (*BackupServer, error) {
	storage, err := eventlog.OpenBackup(ctx, history.BackupIn(dir))
	if err != nil {
		return nil, err
	}
	b := &BackupServer{conns: make(chan net.Conn), closed: make(chan struct{})}
	b.close = sync.OnceFunc(func() { close(b.closed) })
	life, endLife := context.WithCancel(context.Background())
	b.node = node{logger: slog.New(slog.DiscardHandler), endLife: endLife}
	b.node.serve(pipeListener{b}, server.ForBackup(life, storage), func(net.Conn) auth.Role { return auth.Admin })
	return b, nil
}

// Dial connects to the backup's server.
func (b *BackupServer) Dial(ctx context.Context) (net.Conn, error) {
	ours, theirs := net.Pipe()
	select {
	case b.conns <- theirs:
		return ours, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Close stops serving.
func (b *BackupServer) Close() { _ = b.node.close() } // it holds nothing that can fail to close

type pipeListener struct{ *BackupServer }

func (l pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l pipeListener) Close() error {
	l.close()
	return nil
}

func (pipeListener) Addr() net.Addr { return &net.UnixAddr{Name: "backup", Net: "pipe"} }
