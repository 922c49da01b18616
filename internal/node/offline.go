package node

import (
	"context"
	"log/slog"
	"net"
	"sync"

	"jobledger/internal/backup"
	"jobledger/internal/server"
	"jobledger/internal/token"
	"jobledger/ledger"
)

// A Backup serves the events of a backup's directory within this process, so
// that a command reads them as it would a ledger's.
type Backup struct {
	node   node
	conns  chan net.Conn
	closed chan struct{}
	close  func()
}

// OpenBackup starts to serve a backup. It writes nothing.
func OpenBackup(ctx context.Context, dir string) (*Backup, error) {
	log, err := ledger.OpenBackup(ctx, backup.In(dir))
	if err != nil {
		return nil, err
	}
	b := &Backup{conns: make(chan net.Conn), closed: make(chan struct{})}
	b.close = sync.OnceFunc(func() { close(b.closed) })
	life, endLife := context.WithCancel(context.Background())
	b.node = node{logger: slog.New(slog.DiscardHandler), endLife: endLife}
	b.node.serve(pipeListener{b}, server.ForBackup(life, log), func(net.Conn) token.Role { return token.Admin })
	return b, nil
}

// Dial connects to the backup's server.
func (b *Backup) Dial(ctx context.Context) (net.Conn, error) {
	ours, theirs := net.Pipe()
	select {
	case b.conns <- theirs:
		return ours, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Close stops serving.
func (b *Backup) Close() { _ = b.node.close() } // it holds nothing that can fail to close

type pipeListener struct{ *Backup }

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
