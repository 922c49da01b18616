package faults

import (
	"io"
	"net"
	"sync"
	"testing"

	lt "jobledger/internal/testing/ledgertest"
)

// A proxy carries one link. While it is cut it drops all in silence, as a network
// does, so that neither end is told.
type proxy struct {
	addr, to string

	mu sync.Mutex
	// isCut is for the bytes from the caller, and for those to it.
	isCut [2]bool
	conns map[net.Conn]bool
}

// newProxy returns a proxy to an address. With none, it never answers: NATS would redial at once if it hung up.
func newProxy(t testing.TB, to string) *proxy {
	l := lt.Must(net.Listen("tcp", "127.0.0.1:0"))
	p := &proxy{addr: l.Addr().String(), to: to, conns: map[net.Conn]bool{}}
	t.Cleanup(func() {
		_ = l.Close()
		p.hangUp()
	})
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			go p.carry(conn)
		}
	}()
	return p
}

func (p *proxy) carry(in net.Conn) {
	defer in.Close()
	if p.to == "" {
		_, _ = io.Copy(io.Discard, in)
		return
	}
	out, err := net.Dial("tcp", p.to)
	if err != nil {
		return
	}
	p.mu.Lock()
	p.conns[in], p.conns[out] = true, true
	p.mu.Unlock()
	go p.copy(in, out, toCaller)
	p.copy(out, in, fromCaller)
}

const fromCaller, toCaller = 0, 1

func (p *proxy) copy(to, from net.Conn, way int) {
	for b := make([]byte, 32<<10); ; {
		n, err := from.Read(b)
		p.mu.Lock()
		dropping := p.isCut[way]
		if err != nil {
			delete(p.conns, from)
		}
		p.mu.Unlock()
		if !dropping && n > 0 {
			_, _ = to.Write(b[:n]) // its reader sees the failure
		}
		if err != nil {
			_ = from.Close()
			if !dropping {
				_ = to.Close()
			}
			return
		}
	}
}

func (p *proxy) hangUp() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for conn := range p.conns {
		_ = conn.Close()
	}
	p.isCut = [2]bool{}
}

// cut returns the function that mends the link. What was open has lost bytes, and is closed then.
func (p *proxy) cut() (mend func()) {
	p.cutWay(fromCaller)
	return p.cutWay(toCaller)
}

func (p *proxy) cutWay(way int) (mend func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.isCut[way] = true
	return p.hangUp
}
