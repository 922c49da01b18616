package main

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"jobledger/internal/api"
	"jobledger/internal/storage/streams"
	lt "jobledger/internal/testing/ledgertest"
	"jobledger/ledger"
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

	c, a, b := lt.NewCluster(t), newHome(t), newHome(t)
	first, second := a.serve("--nats", c.Servers[0].ClientURL()), b.serve("--nats", c.Servers[1].ClientURL(), "--replicas=1")
	a.run("restore", backup)
	if !strings.Contains(first.stderr(), "no storage limit") {
		t.Errorf("no warning in %s", first.stderr())
	}
	if s := parse[api.Status](b.run("status", "--json")); s.Replicas != 3 || s.Head != 2 {
		t.Errorf("the second server has %+v", s)
	}
	if p := old.start("serve", "--listen=off", "--nats", c.Servers[0].ClientURL()); old.finish(p, 2) != "" || !strings.Contains(p.stderr(), "holds an embedded ledger") {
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

	first = a.serve("--nats", c.Servers[0].ClientURL())
	a.through(token, 0, first.url, "status")
	b.run("token", "revoke", "ci")
	if got := a.through(token, 2, first.url, "status"); !strings.Contains(got, "is revoked") {
		t.Errorf("on the other server: %s", got)
	}
}

func TestAConnectionInAnElection(t *testing.T) {
	t.Parallel()
	c := lt.NewCluster(t)
	lt.Must(ledger.Open(t.Context(), c.JS[0], ledger.Options{Replicas: 3}))
	// By these names, the servers differ from those that NATS advertises.
	urls := strings.ReplaceAll(c.Servers[0].ClientURL()+","+c.Servers[1].ClientURL()+","+c.Servers[2].ClientURL(), "127.0.0.1", "localhost")
	conn := lt.Must(streams.Connect(t.Context(), streams.ClusterOptions{URLs: urls}, slog.New(slog.DiscardHandler)))
	defer conn.Close()
	js := conn.JetStream()

	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	cutShort := false
	lt.Must(streams.Ask(ctx, js, func(ctx context.Context) (bool, error) {
		if cutShort {
			return true, nil
		}
		lt.Check(js.Conn().PublishRequest("$JS.API.STREAM.LEADER.STEPDOWN.LEDGER", js.Conn().NewInbox(), nil))
		<-ctx.Done()
		cutShort = errors.Is(ctx.Err(), context.Canceled)
		return false, ctx.Err()
	}))

	moves := func(lasting bool) bool {
		lt.Eventually(t, "a connection", js.Conn().IsConnected)
		before := js.Conn().Stats().Reconnects
		conn.Move(lasting)
		return !js.Conn().IsConnected() || js.Conn().Stats().Reconnects > before
	}
	lt.Eventually(t, "it to stay with a majority", func() bool { return !moves(false) })
	if !moves(true) {
		t.Error("it has stayed in a lasting outage")
	}
}

func TestAConnectionLeavesAServerThatIsAlone(t *testing.T) {
	t.Parallel()
	alone, other := runNATS(t, "JS}"), runNATS(t, "JS}")
	conn := lt.Must(streams.Connect(t.Context(), streams.ClusterOptions{URLs: alone.ClientURL() + "," + other.ClientURL()}, slog.New(slog.DiscardHandler)))
	defer conn.Close()
	conn.Move(false)
	lt.Eventually(t, "the other server", func() bool { return conn.JetStream().Conn().ConnectedServerId() == other.ID() })
}

func TestStatusMetricsAndPageNameADamagedServer(t *testing.T) {
	t.Parallel()
	c, h := lt.NewCluster(t), newHome(t)
	s := h.serve("--nats", c.Servers[0].ClientURL(), "--check-every=1s")
	defer h.stop(s)
	h.importJobs(1, 1, "true")
	issued := strings.TrimSpace(h.run("jid"))
	c.AwaitCurrent(c.JS[0], "LEDGER")
	c.AwaitCurrent(c.JS[0], "KV_LEDGER_JIDS")
	c.Stop(2)
	c.Edit(2, "LEDGER", "true-1-a", lt.Flip)
	c.Edit(2, "KV_LEDGER_JIDS", issued, lt.Flip) // which cannot be healed, and so stays in sight
	c.Start(2)

	healed := regexp.MustCompile(`ledger_replica_healed_timestamp_seconds\{server="n2"\} 1`)
	var metrics string
	lt.Eventually(t, "the metrics", func() bool {
		time.Sleep(200 * time.Millisecond)
		metrics = s.get("/metrics")
		return strings.Contains(metrics, `ledger_replica_damaged{server="n2"} 1`) && healed.MatchString(metrics)
	})
	h.matches("the metrics", metrics, `(?s)damaged\{server="n0"\} 0.*damaged\{server="n1"\} 0`)
	h.matches("the status", h.finish(h.start("status"), 1), `(?s)n2.*stream KV_LEDGER_JIDS.*stop NATS on n2`)

	browser := &http.Client{Jar: lt.Must(cookiejar.New(nil))}
	page, err := browser.PostForm(s.url+"/ui/sign-in", url.Values{"token": {s.token}})
	lt.Check(err)
	defer page.Body.Close()
	h.matches("the page", string(lt.Must(io.ReadAll(page.Body))), `<strong>n2</strong> is damaged: .*stop NATS on n2`)
}
