package main

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nkeys"

	lt "jobledger/internal/testing/ledgertest"
)

func file(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	lt.Check(os.WriteFile(path, []byte(content), 0o600))
	return path
}

// runNATS starts a server with a configuration, in which JS stands for a JetStream block's start.
func runNATS(t *testing.T, config string) *server.Server {
	config = strings.Replace(config, "JS", fmt.Sprintf("jetstream { store_dir: %q, ", t.TempDir()), 1)
	opts := lt.Must(server.ProcessConfigFile(file(t, "listen: \"127.0.0.1:-1\"\nhttp: \"127.0.0.1:-1\"\n"+config)))
	opts.NoLog, opts.NoSigs = true, true
	s := lt.Must(server.NewServer(opts))
	s.Start()
	t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
	lt.Eventually(t, "NATS", func() bool { return s.ReadyForConnections(time.Second) })
	return s
}

// operator returns the configuration of a server with one account, and a user's credentials.
func operator() (config, creds string) {
	op, user := lt.Must(nkeys.CreateOperator()), lt.Must(nkeys.CreateUser())
	account, system := lt.Must(nkeys.CreateAccount()), lt.Must(lt.Must(nkeys.CreateAccount()).PublicKey())
	claims := jwt.NewAccountClaims(lt.Must(account.PublicKey()))
	claims.Limits.DiskStorage, claims.Limits.MemoryStorage = -1, -1
	userJWT := lt.Must(jwt.NewUserClaims(lt.Must(user.PublicKey())).Encode(account))
	return fmt.Sprintf("operator: %q\nsystem_account: %s\nresolver: MEMORY\nresolver_preload: {%[2]s: %q, %s: %q}",
			lt.Must(jwt.NewOperatorClaims(lt.Must(op.PublicKey())).Encode(op)), system, lt.Must(jwt.NewAccountClaims(system).Encode(op)), claims.Subject, lt.Must(claims.Encode(op))),
		string(lt.Must(jwt.FormatUserConfig(userJWT, lt.Must(user.Seed()))))
}

func (h home) refuses(want string, flags ...string) {
	h.Helper()
	p := newHome(h.T).start(append([]string{"serve", "--listen", "off"}, flags...)...)
	h.finish(p, 2)
	if !strings.Contains(p.stderr(), want) || strings.Contains(p.stderr(), "hunter2") {
		h.Errorf("%q: got %s, want %s", flags, p.stderr(), want)
	}
}

func TestEachWayIntoNATS(t *testing.T) {
	t.Parallel()
	cert, key := lt.Certificate(t)
	user := lt.Must(nkeys.CreateUser())
	trusted, creds := operator()
	tls := fmt.Sprintf("JS}\ntls {cert_file: %q, key_file: %q, ca_file: %[1]q", cert, key)
	for name, c := range map[string]struct {
		config      string
		right, half []string
		want        string
	}{
		"password": {"JS}\nauthorization {user: u, password: hunter22}", []string{"--nats-user=u", "--nats-password=hunter22"}, []string{"--nats-user=u", "--nats-password=hunter2"}, "--nats-password"},
		"token":    {"JS}\nauthorization {token: hunter2}", []string{"--nats-token=hunter2"}, nil, "--nats-token"},
		"nkey":     {fmt.Sprintf("JS}\nauthorization {users: [{nkey: %s}]}", lt.Must(user.PublicKey())), []string{"--nats-nkey", file(t, string(lt.Must(user.Seed())))}, nil, "--nats-nkey"},
		"creds":    {"JS}\n" + trusted, []string{"--nats-creds", file(t, creds)}, []string{"--nats-creds=none"}, "--nats-creds"},
		"tls":      {tls + "}", []string{"--nats-ca", cert}, nil, "--nats-ca"},
		"mutual":   {tls + ", verify: true}", []string{"--nats-ca", cert, "--nats-cert", cert, "--nats-key", key}, []string{"--nats-ca", cert}, "--nats-cert"},
		"domain":   {"JS domain: hub}", []string{"--nats-domain=hub"}, []string{"--nats-domain=a.b"}, "--nats-domain"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h, url := newHome(t), "--nats=nats://"+runNATS(t, c.config).Addr().String()
			h.refuses(c.want, append(c.half, url)...)
			s := h.serve(append(c.right, url)...)
			h.run("run", "true")
			if !strings.Contains(h.run("job", "list"), "cmd.run true") {
				t.Error("the job is not there")
			}
			h.stop(s)
			if p := h.start("job", "list"); h.finish(p, 5) != "" || !strings.Contains(p.stderr(), `mode "cluster"`) {
				t.Errorf("without its server: %s", p.stderr())
			}
			if p := h.start("serve", "--listen=off"); h.finish(p, 2) != "" || !strings.Contains(p.stderr(), `mode "cluster"`) {
				t.Errorf("without --nats: %s", p.stderr())
			}
		})
	}
}

// oldNATS greets clients as an old server would, and answers their pings.
func oldNATS(t *testing.T) string {
	l := lt.Must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = l.Close() })
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			_, _ = fmt.Fprint(conn, `INFO {"version":"2.14.11","max_payload":1048576,"headers":true,"jetstream":true}`+"\r\n")
			for lines := bufio.NewScanner(conn); lines.Scan(); {
				if lines.Text() == "PING" {
					_, _ = fmt.Fprint(conn, "PONG\r\n")
				}
			}
			_ = conn.Close()
		}
	}()
	return l.Addr().String()
}

func TestAnUnsafeNATSIsRefusedByItsSetting(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	url := func(s *server.Server) string { return "--nats=" + s.ClientURL() }
	h.refuses("2.14.11 is too old", "--nats", oldNATS(t))
	h.refuses("without JetStream", url(runNATS(t, "")))
	h.refuses("max_payload", url(runNATS(t, "JS}\nmax_payload: 1KB")))
	s := runNATS(t, "JS}")
	h.refuses("sync_interval: always", url(s), "--nats-monitor=http://"+s.MonitorAddr().String())
	h.refuses("--replicas 1", url(s), "--replicas=3", "--sync=2m")

	js := connectNATS(t.Context(), s.ClientURL(), "")
	cfg := jetstream.StreamConfig{Name: "LEDGER", Subjects: []string{"job.>", "topology.>", "ledger.>"}, MaxAge: time.Hour, MaxMsgsPerSubject: 1}
	lt.Must(js.CreateStream(t.Context(), cfg))
	h.refuses("max_age to 0, and its max_msgs_per_subject", url(s), "--sync=2m")

	// One that is safe is used as it is. At its limit it refuses writes, and goes on.
	cfg.MaxAge, cfg.MaxMsgsPerSubject, cfg.MaxMsgs, cfg.Discard = 0, -1, 2, jetstream.DiscardNew
	lt.Must(js.UpdateStream(t.Context(), cfg))
	served := h.serve(url(s), "--nats-monitor=http://"+s.MonitorAddr().String(), "--sync=2m")
	h.run("run", "echo", "kept")
	if p := h.start("run", "true"); h.finish(p, 5) != "" || !strings.Contains(p.stderr(), "is full") || !strings.Contains(h.run("job", "show", "last"), "kept") {
		t.Errorf("at its limit: %s", p.stderr())
	} else if got := h.run("status"); !strings.Contains(got, "max_file_store") {
		t.Errorf("at its limit: %s", got)
	}
	cfg.MaxMsgs = -1
	lt.Must(js.UpdateStream(t.Context(), cfg))
	h.run("run", "true")
	if !strings.Contains(served.stderr(), "power failure") {
		t.Errorf("no warning in %s", served.stderr())
	}
}

const passwords = "NATS_LEDGER_PASSWORD: l\nNATS_WEB01_PASSWORD: w\n"

// smallExample returns the example configuration, with a ten-thousandth of its room.
func smallExample() string {
	return strings.ReplaceAll(string(lt.Must(os.ReadFile("../../docs/examples/nats.conf"))), "GB", "00KB")
}

func TestTheExampleKeepsReadingWhenItIsFull(t *testing.T) {
	t.Parallel()
	var urls []string
	var servers []*server.Server
	peers := lt.FreePorts(3)
	for i := range peers {
		servers = append(servers, runNATS(t, fmt.Sprintf(
			"NATS_NAME: n%d\nNATS_STORE: %q\nNATS_CLIENTS: %q\nNATS_MONITOR: %[3]q\nNATS_PEERS: %q\nNATS_ROUTE_1: %q\nNATS_ROUTE_2: %q\n",
			i, t.TempDir(), "127.0.0.1:-1", peers[i], "nats://"+peers[(i+1)%3], "nats://"+peers[(i+2)%3])+passwords+smallExample()))
		urls = append(urls, servers[i].ClientURL())
	}
	h := newHome(t)
	served := h.serve("--nats", strings.Join(urls, ","), monitorsOf(servers...), "--nats-user=ledger", "--nats-password=l")
	h.run("run", "echo", "kept")
	for range 200 {
		p := h.start("run", "head", "-c", "200000", "/dev/urandom")
		if p.Wait() == nil {
			// Servers hear of each other's usage a quarter of a second late, and this margin is only five writes.
			time.Sleep(150 * time.Millisecond)
			continue
		}
		if !strings.Contains(p.stderr(), "max_file") || !strings.Contains(h.run("job", "list"), "kept") || strings.Contains(served.stderr(), "no storage limit") {
			t.Errorf("at its limit: %s\n%s", p.stderr(), served.stderr())
		}
		return
	}
	t.Error("it never filled up")
}

func TestTheExampleConfinesAPublisher(t *testing.T) {
	t.Parallel()
	const start = "\naccounts {"
	_, accounts, found := strings.Cut(smallExample(), start)
	if !found {
		t.Fatal("the example has no accounts")
	}
	s := runNATS(t, passwords+"JS}"+start+accounts)
	h := newHome(t)
	h.refuses("lacks permissions", "--nats", s.ClientURL(), "--nats-user=web01", "--nats-password=w")
	h.serve("--nats", s.ClientURL(), "--nats-user=ledger", "--nats-password=l")
	denied := make(chan string, 100)
	conn := lt.Must(nats.Connect(s.ClientURL(), nats.UserInfo("web01", "w"), nats.CustomInboxPrefix("_INBOX_web01"),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { denied <- err.Error() })))
	defer conn.Close()
	expectDenial := func(subject string) {
		if got := <-denied; !strings.Contains(got, "Permissions Violation") || !strings.Contains(got, subject) {
			t.Errorf("%s: %s", subject, got)
		}
	}

	for _, subject := range []string{
		"job.J.ret.db01", "job.J.new", "job.J.nocache", "job.J.conflict.web01.x", "topology.change", "ledger.erase.x",
		"$KV.LEDGER_JIDS.last", "$KV.LEDGER_TOKENS.x", "$JS.API.STREAM.PURGE.LEDGER",
	} {
		lt.Check(conn.Publish(subject, []byte("{}")))
		expectDenial(subject)
	}
	for _, subject := range []string{"job.>", "_INBOX.>"} {
		lt.Must(conn.SubscribeSync(subject))
		expectDenial(subject)
	}
	// Its acknowledgement does not become another's return, and it cannot roll the stream up.
	lt.Check(conn.PublishRequest("job.K.ret.web01", "job.K.ret.db01", []byte(`{"return": 1}`)))
	lt.Must(conn.RequestMsg(&nats.Msg{Subject: "job.L.ret.web01", Header: nats.Header{"Nats-Rollup": {"all"}}, Data: []byte("{}")}, time.Minute))
	lt.Must(lt.Must(jetstream.New(conn)).Publish(t.Context(), "job.J.ret.web01", []byte(`{"id": "db01", "return": 1}`)))
	if got := h.run("replay", "--json"); strings.Count(got, "\n") != 2 || strings.Count(got, `"minion":"web01"`) != 2 {
		t.Errorf("the log has %s", got)
	}
}
