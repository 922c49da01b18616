package ledgertest

import (
	"bytes"
	"context"
	"fmt"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"jobledger/internal/storage/streams"
)

// A Cluster is three servers with default limits, and a connection to each.
type Cluster struct {
	Servers []*server.Server
	JS      []jetstream.JetStream

	t       testing.TB
	options []*server.Options
}

// NewCluster returns a cluster that is ready for streams with three replicas.
// Each further account has a user of its name, with no password.
func NewCluster(t testing.TB, accounts ...string) Cluster {
	Slow(t)
	c := Cluster{t: t, Servers: make([]*server.Server, 3)}
	var routes []*url.URL
	addresses := FreePorts(6)
	for _, addr := range addresses[:3] {
		routes = append(routes, &url.URL{Scheme: "nats", Host: addr})
	}
	port := func(i int) int { return int(netip.MustParseAddrPort(addresses[i]).Port()) }
	for i := range routes {
		opts := &server.Options{
			ServerName: fmt.Sprint("n", i), Host: "127.0.0.1", Port: port(3 + i), NoSigs: true, NoLog: true,
			JetStream: true, StoreDir: t.TempDir(), Routes: routes,
			Cluster: server.ClusterOpts{Name: "test", Host: "127.0.0.1", Port: port(i)},
		}
		if accounts != nil {
			config := "no_auth_user: usual\naccounts {\n"
			for _, name := range append([]string{"usual"}, accounts...) {
				config += fmt.Sprintf("%s {jetstream: enabled, users: [{user: %[1]s}]}\n", name)
			}
			Check(opts.ProcessConfigString(config + "}"))
		}
		c.options = append(c.options, opts)
		c.Start(i)
		t.Cleanup(func() { c.Stop(i) })
		conn := Must(nats.Connect(c.Servers[i].ClientURL(), nats.ReconnectWait(100*time.Millisecond), nats.MaxReconnects(-1)))
		t.Cleanup(conn.Close)
		c.JS = append(c.JS, Must(jetstream.New(conn)))
	}
	Eventually(t, "the cluster", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := streams.Ensure(ctx, c.JS[0], jetstream.StreamConfig{Name: "PROBE", Replicas: 3})
		return err == nil
	})
	return c
}

// Start starts a server that is not running.
func (c Cluster) Start(i int) {
	c.Servers[i] = Must(server.NewServer(c.options[i].Clone()))
	c.Servers[i].Start()
	Eventually(c.t, "a server", func() bool { return c.Servers[i].ReadyForConnections(time.Second) })
}

// Stop stops a server.
func (c Cluster) Stop(i int) {
	c.Servers[i].Shutdown()
	c.Servers[i].WaitForShutdown()
}

// Edit changes the block of a stream that holds some bytes on a server that is stopped, at their last place in it.
func (c Cluster) Edit(i int, stream, mark string, edit func(content []byte, at int) []byte) {
	for _, path := range Must(filepath.Glob(filepath.Join(c.options[i].StoreDir, "jetstream/*/streams", stream, "msgs/*.blk"))) {
		if content := Must(os.ReadFile(path)); bytes.Contains(content, []byte(mark)) {
			Check(os.WriteFile(path, edit(content, bytes.LastIndex(content, []byte(mark))), 0o600))
			return
		}
	}
	c.t.Fatalf("no file of %s holds %q", stream, mark)
}

// Flip is an edit of one bit.
func Flip(content []byte, at int) []byte {
	content[at+1] ^= 1
	return content
}

// AwaitCurrent waits until all replicas of a stream keep up, and returns the name of its leader.
func (c Cluster) AwaitCurrent(js jetstream.JetStream, stream string) (leader string) {
	Eventually(c.t, "the replicas of "+stream, func() bool {
		info, err := streams.Info(c.t.Context(), js, stream)
		if err != nil || len(info.Cluster.Replicas) != 2 {
			return false
		}
		leader = info.Cluster.Leader
		return leader != "" && info.Cluster.Replicas[0].Current && info.Cluster.Replicas[1].Current
	})
	return leader
}

// Elect makes a server the leader of a stream.
func (c Cluster) Elect(js jetstream.JetStream, i int, stream string) {
	Eventually(c.t, "a leader of "+stream, func() bool {
		if c.AwaitCurrent(js, stream) == c.options[i].ServerName {
			return true
		}
		request := fmt.Appendf(nil, `{"placement": {"preferred": %q}}`, c.options[i].ServerName)
		_, _ = js.Conn().Request("$JS.API.STREAM.LEADER.STEPDOWN."+stream, request, time.Second) // it is repeated
		return false
	})
}
