//go:build linux

package bench

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"jobledger/internal/api/client"
	"jobledger/internal/storage/streams"
	lt "jobledger/internal/testing/ledgertest"
)

func start(b *testing.B, stop os.Signal, argv ...string) *lt.Process {
	p := &lt.Process{Argv: argv, Log: filepath.Join(b.TempDir(), "log")}
	p.Start()
	b.Cleanup(func() {
		p.End(stop)
		if b.Failed() {
			b.Logf("%s:\n%s", argv[0], lt.Must(os.ReadFile(p.Log)))
		}
	})
	return p
}

// A server is `ledger serve` in a process of its own, and a client on its socket.
type server struct {
	*lt.Process
	*client.Client
	dir, url string
}

func serve(b *testing.B, binary string, flags ...string) *server {
	s := &server{dir: b.TempDir()}
	s.url = "unix://" + s.dir + "/ledger.sock"
	s.Process = start(b, os.Kill, append([]string{binary, "serve", "--data", s.dir, "--listen", "off"}, flags...)...)
	s.Client = lt.Must(client.New(s.url, ""))
	b.Cleanup(s.Close)
	s.awaitReady(b)
	return s
}

// awaitReady waits until the views answer, and so hold all that was acknowledged.
func (s *server) awaitReady(b *testing.B) {
	lt.Eventually(b, "the ledger", func() bool {
		for _, err := range s.Jobs(b.Context(), nil, 1) {
			return err == nil
		}
		return true
	})
}

// natsCluster starts three servers that sync each write, and returns their URLs, and their monitors'.
func natsCluster(b *testing.B) (urls, monitors string) {
	addresses := lt.FreePorts(9)
	for i := range 3 {
		dir := b.TempDir()
		config := filepath.Join(dir, "nats.conf")
		lt.Check(os.WriteFile(config, fmt.Appendf(nil,
			"server_name: n%d\nlisten: %q\nhttp: %q\njetstream {store_dir: %q, sync_interval: always}\ncluster {name: bench, listen: %q, routes: [nats://%s]}",
			i, addresses[i], addresses[6+i], dir, addresses[3+i], strings.Join(addresses[3:6], ", nats://")), 0o600))
		start(b, os.Kill, lt.NATSServer(), "--config", config)
		urls += ",nats://" + addresses[i]
	}
	return urls[1:], "http://" + strings.Join(addresses[6:], ",http://")
}

func connect(b *testing.B, urls string) jetstream.JetStream {
	conn := lt.Must(nats.Connect(urls, nats.RetryOnFailedConnect(true), nats.DontRandomize()))
	b.Cleanup(conn.Close)
	js := lt.Must(jetstream.New(conn))
	lt.Eventually(b, "the cluster", func() bool {
		ctx, cancel := context.WithTimeout(b.Context(), time.Second)
		defer cancel()
		_, err := streams.Ensure(ctx, js, jetstream.StreamConfig{Name: "PROBE", Replicas: 3})
		return err == nil
	})
	return js
}

// The tables and indexes that Salt's manual gives for pgjsonb.
const pgjsonbTables = `
create table jids (jid varchar(255) primary key, load jsonb not null);
create index on jids using gin (load) with (fastupdate=on);
create table salt_returns (fun varchar(50) not null, jid varchar(255) not null, return jsonb not null, id varchar(255) not null,
	success varchar(10) not null, full_ret jsonb not null, alter_time timestamptz default now());
create index on salt_returns (id);
create index on salt_returns (jid);
create index on salt_returns (fun);
create index on salt_returns using gin (return) with (fastupdate=on);
create index on salt_returns using gin (full_ret) with (fastupdate=on);`

// postgres starts PostgreSQL with its default, durable settings. It returns pgjsonb's
// options, and the directory of the tables, without the write-ahead log.
func postgres(b *testing.B) (options map[string]any, tables string) {
	program := func(name string) string {
		if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/" + name); found != nil {
			return found[len(found)-1]
		}
		return lt.Must(exec.LookPath(name))
	}
	dir, port := lt.Must(os.MkdirTemp("", "postgres")), lt.FreePort().Port
	b.Cleanup(func() { lt.Check(os.RemoveAll(dir)) })
	var as []string
	if os.Geteuid() == 0 { // which PostgreSQL refuses to be
		const nobody = 65534
		lt.Check(os.Chown(dir, nobody, nobody))
		as = []string{"setpriv", "--reuid", strconv.Itoa(nobody), "--regid", strconv.Itoa(nobody), "--clear-groups"}
	}
	run := func(argv ...string) error { return exec.Command(argv[0], argv[1:]...).Run() }
	lt.Check(run(append(as, program("initdb"), "--no-sync", "-A", "trust", "-U", "salt", "-E", "UTF8", "--no-locale", dir)...))
	start(b, syscall.SIGINT, append(as, program("postgres"), "-D", dir, "-h", "127.0.0.1", "-p", strconv.Itoa(port), "-k", "")...)
	lt.Eventually(b, "PostgreSQL", func() bool {
		return run(program("psql"), "-h", "127.0.0.1", "-p", strconv.Itoa(port), "-U", "salt", "-c", pgjsonbTables, "postgres") == nil
	})
	return map[string]any{
		"returner.pgjsonb.host": "127.0.0.1", "returner.pgjsonb.port": port, "returner.pgjsonb.user": "salt", "returner.pgjsonb.db": "postgres",
	}, filepath.Join(dir, "base")
}

// diskUse returns the bytes in the blocks under a directory, as du does.
func diskUse(dir string) (bytes float64) {
	lt.Check(filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil // it has just been deleted
		}
		if info, err := entry.Info(); err == nil {
			bytes += float64(info.Sys().(*syscall.Stat_t).Blocks) * 512
		}
		return nil
	}))
	return bytes
}
