package streams

import (
	"time"

	"github.com/nats-io/nats.go"
)

// echoTime is how long the other servers have to show that they reach ours.
const echoTime = time.Second / 2

// Move leaves this server for the next, which may be in touch with a majority. Unless
// the trouble is lasting, it stays with one that is: an election is then under way,
// and the next server may be the one that has failed.
func (c *Cluster) Move(lasting bool) {
	conn := c.js.Conn()
	if conn.IsConnected() && len(conn.Servers()) > 1 && (lasting || !reachesMajority(conn)) {
		_ = conn.ForceReconnect() // it fails only once closed
	}
}

// reachesMajority sends conn a message by way of each server that it was given, and counts what arrives.
func reachesMajority(conn *nats.Conn) bool {
	deadline := time.Now().Add(echoTime)
	echoes, err := conn.SubscribeSync(conn.NewInbox())
	if err != nil {
		return false
	}
	defer func() { _ = echoes.Unsubscribe() }()
	// Those that NATS advertises are mostly the same servers again, by other addresses.
	servers := conn.Opts.Servers
	for _, server := range servers {
		go echo(conn.Opts, server, echoes.Subject, deadline)
	}
	heard := map[string]bool{conn.ConnectedServerId(): true}
	for len(heard) <= max(len(servers)/2, 1) {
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
