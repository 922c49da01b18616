package cluster

import (
	"net/url"
	"time"

	"github.com/nats-io/nats.go"
)

// echoTime is how long the other servers have to show that they reach ours.
const echoTime = time.Second / 2

// Move leaves this server for the next, which may be in touch with a majority. Unless
// the trouble is lasting, it stays with one that is: an election is then under way,
// and the next server may be the one that has failed.
func (c *Conn) Move(lasting bool) {
	conn := c.js.Conn()
	if conn.IsConnected() && len(conn.Servers()) > 1 && (lasting || !reachesMajority(conn)) {
		_ = conn.ForceReconnect() // it fails only once closed
	}
}

// reachesMajority sends conn a message by way of each other server, and counts what arrives.
func reachesMajority(conn *nats.Conn) bool {
	deadline := time.Now().Add(echoTime)
	ours, err := url.Parse(conn.ConnectedUrl())
	if err != nil {
		return false
	}
	echoes, err := conn.SubscribeSync(conn.NewInbox())
	if err != nil {
		return false
	}
	defer func() { _ = echoes.Unsubscribe() }()
	servers := conn.Servers()
	for _, server := range servers {
		if other, err := url.Parse(server); err == nil && other.Host != ours.Host {
			other.User = ours.User
			go echo(conn.Opts, other.String(), echoes.Subject, deadline)
		}
	}
	heard := map[string]bool{conn.ConnectedServerId(): true} // a server may have several addresses
	for len(heard) <= len(servers)/2 {
		m, err := echoes.NextMsg(time.Until(deadline))
		if err != nil {
			return false
		}
		heard[string(m.Data)] = true
	}
	return true
}

// echo publishes a server's id on it, again and again: interest in a subject takes a moment to spread.
func echo(opts nats.Options, server, subject string, deadline time.Time) {
	opts.Url, opts.Servers, opts.Timeout, opts.AllowReconnect, opts.DisconnectedErrCB = "", []string{server}, echoTime, false, nil
	conn, err := opts.Connect()
	if err != nil {
		return
	}
	defer conn.Close()
	for time.Now().Before(deadline) && conn.Publish(subject, []byte(conn.ConnectedServerId())) == nil {
		time.Sleep(echoTime / 10)
	}
}
