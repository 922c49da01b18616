package main

import (
	"strings"
	"syscall"
	"testing"

	"jobledger/internal/api"
	lt "jobledger/internal/ledgertest"
)

// through runs a command on servers.
func (h home) through(token string, code int, servers string, args ...string) string {
	h.Helper()
	p := h.command("ledger", append([]string{"--server", servers}, args...)...)
	p.Env = append(p.Env, "LEDGER_TOKEN="+token)
	return h.finish(p.start(), code) + p.stderr()
}

func TestServersOnAClusterAreOneLedger(t *testing.T) {
	t.Parallel()
	old, backup := newHome(t), t.TempDir()+"/backup"
	old.run("run", "echo", "before the move")
	old.run("backup", backup)

	cluster, a, b := lt.NewCluster(t), newHome(t), newHome(t)
	first, second := a.serve("--nats", cluster.Servers[0].ClientURL()), b.serve("--nats", cluster.Servers[1].ClientURL(), "--replicas=1")
	if a.run("restore", backup); !strings.Contains(first.stderr(), "no storage limit") {
		t.Errorf("no warning in %s", first.stderr())
	}
	if s := parse[api.Status](b.run("status", "--json")); s.Replicas != 3 || s.Head != 2 {
		t.Errorf("the second server has %+v", s)
	}
	if p := old.start("serve", "--listen=off", "--nats", cluster.Servers[0].ClientURL()); old.finish(p, 5) != "" || !strings.Contains(p.stderr(), "holds an embedded ledger") {
		t.Errorf("on an embedded ledger's directory: %s", p.stderr())
	}

	token := strings.TrimSpace(a.run("token", "create", "ci", "--role", "write"))
	both := first.url + "," + second.url
	lt.Check(first.Process.Signal(syscall.SIGSTOP))
	a.through(token, 0, both, "run", "echo", "past one that hangs")
	lt.Check(first.Process.Kill())
	if got := a.through(first.token, 0, both, "job", "list"); !strings.Contains(got, "before the move") || !strings.Contains(got, "past one") {
		t.Errorf("past one that is dead: %s", got)
	}
	a.finish(first.process, -1)

	first = a.serve("--nats", cluster.Servers[0].ClientURL())
	a.through(token, 0, first.url, "status")
	b.run("token", "revoke", "ci")
	if got := a.through(token, 2, first.url, "status"); !strings.Contains(got, "is revoked") {
		t.Errorf("on the other server: %s", got)
	}
}
