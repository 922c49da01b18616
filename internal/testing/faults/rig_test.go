package faults

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"jobledger/internal/api"
	"jobledger/internal/storage/streams"
	lt "jobledger/internal/testing/ledgertest"
)

type daemon struct {
	lt.Process
	name, dir, addr string
}

// A rig is three NATS servers with the example's configuration, and a ledger
// server beside each. Every link between them has a proxy.
type rig struct {
	*testing.T
	nats, ledgers [3]*daemon
	monitors      [3]string
	// routes[i][j] is from NATS server i to j, and uplinks[i][j] from ledger server i to j.
	routes, uplinks [3][3]*proxy
	token           string
	http            *http.Client
}

const password, checkEvery = "for-this-test", "15s"

// newRig starts the ledger servers first, so that they have to wait for the cluster.
func newRig(t *testing.T, ledgerBinary string, flags ...string) *rig {
	r, root := &rig{T: t, http: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 32}}}, t.TempDir()
	addresses := lt.FreePorts(12)
	clients, peers, apis := addresses[0:3], addresses[3:6], addresses[6:9]
	copy(r.monitors[:], addresses[9:])
	natsBinary, nowhere := lt.NATSServer(), newProxy(t, "")
	for i := range 3 {
		n := &daemon{name: fmt.Sprint("n", i), addr: clients[i]}
		n.dir = filepath.Join(root, n.name)
		// Servers would dial each other past the proxies, at the addresses that they hear of.
		n.Argv = []string{natsBinary, "--config", "../../../docs/examples/nats.conf", "--cluster_advertise", nowhere.addr}
		variables := map[string]string{
			"NAME": n.name, "STORE": n.dir, "CLIENTS": clients[i], "PEERS": peers[i], "MONITOR": r.monitors[i],
			"LEDGER_PASSWORD": password, "WEB01_PASSWORD": password,
		}
		var urls []string
		for step := range 3 {
			j := (i + step) % 3
			r.uplinks[i][j] = newProxy(t, clients[j])
			urls = append(urls, "nats://"+r.uplinks[i][j].addr)
			if step > 0 {
				r.routes[i][j] = newProxy(t, peers[j])
				variables[fmt.Sprint("ROUTE_", step)] = "nats://" + r.routes[i][j].addr
			}
		}
		for name, value := range variables {
			n.Env = append(n.Env, fmt.Sprintf("NATS_%s=%q", name, value))
		}
		l := &daemon{name: fmt.Sprint("ledger", i), addr: apis[i]}
		l.dir, l.Env = filepath.Join(root, l.name), []string{"LEDGER_NATS_PASSWORD=" + password, "LEDGER_CHECK_EVERY=" + checkEvery, "LEDGER_CHECK_RATE=64MiB"}
		l.Argv = append([]string{
			ledgerBinary, "serve", "--data", l.dir, "--listen", l.addr, "--nats", strings.Join(urls, ","), "--replicas", "3",
			"--nats-user", "ledger", "--nats-monitor", "http://" + strings.Join(r.monitors[:], ",http://"),
		}, flags...)
		r.nats[i], r.ledgers[i] = n, l
	}
	for _, d := range append(r.ledgers[:], r.nats[:]...) {
		d.Log = filepath.Join(root, d.name+".log")
		d.Start()
		t.Cleanup(func() { r.bury(d) })
	}
	for i := range r.ledgers {
		r.awaitReady(i)
	}
	r.token = strings.TrimSpace(string(lt.Must(os.ReadFile(filepath.Join(r.ledgers[0].dir, "admin.token")))))
	var made api.Token
	r.until("a token", func() error { return r.call(0, "POST /v1/tokens", api.TokenOrder{Role: "admin"}, &made) })
	r.token = made.Secret
	return r
}

func (r *rig) bury(d *daemon) {
	if r.Failed() && os.Getenv("FAULT_LOGS") != "" && slices.Contains(r.ledgers[:], d) {
		d.Signal(syscall.SIGCONT)
		d.End(syscall.SIGQUIT) // which adds its goroutines to its log
	}
	d.End(syscall.SIGKILL)
	if r.Failed() {
		text := lt.Must(os.ReadFile(d.Log))
		if keep := os.Getenv("FAULT_LOGS"); keep != "" {
			lt.Check(os.MkdirAll(keep, 0o700))
			lt.Check(os.WriteFile(filepath.Join(keep, d.name+".log"), text, 0o600))
		}
		r.Logf("the log of %s ends:\n%s", d.name, text[max(0, len(text)-1500):])
	}
}

// until repeats an attempt until it succeeds.
func (r *rig) until(what string, attempt func() error) {
	r.Helper()
	deadline := time.Now().Add(2 * time.Minute)
	for err := attempt(); err != nil; err = attempt() {
		if time.Now().After(deadline) {
			r.Fatalf("gave up waiting for %s: %v", what, err)
		}
		time.Sleep(50 * time.Millisecond)
	}
}

func (r *rig) awaitReady(i int) {
	r.until(r.ledgers[i].name, func() error { return r.call(i, "GET /readyz", nil, nil) })
}

// call makes one request of a ledger server, and never repeats it.
func (r *rig) call(i int, request string, body, into any) error {
	return r.callWithin(30*time.Second, i, request, body, into)
}

func (r *rig) callWithin(patience time.Duration, i int, request string, body, into any) error {
	return r.callAs(r.token, patience, i, request, body, into)
}

func (r *rig) callAs(token string, patience time.Duration, i int, request string, body, into any) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	method, path, _ := strings.Cut(request, " ")
	var content io.Reader
	if body != nil {
		content = strings.NewReader(string(lt.Must(json.Marshal(body))))
	}
	req := lt.Must(http.NewRequestWithContext(ctx, method, "http://"+r.ledgers[i].addr+path, content))
	req.Header.Set("Authorization", "Bearer "+token)
	resp, err := r.http.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	if failure := (api.Failure{}); err == nil && resp.StatusCode >= http.StatusBadRequest {
		lt.Check(json.Unmarshal(text, &failure))
		return failure.Error
	} else if err != nil || into == nil {
		return err
	} else if raw, ok := into.(*[]byte); ok {
		*raw = text
		return nil
	}
	return json.Unmarshal(text, into)
}

func (r *rig) connect(i int) (*nats.Conn, error) {
	return nats.Connect("nats://"+r.nats[i].addr, nats.UserInfo("ledger", password))
}

func (r *rig) awaitConnection(i int) (conn *nats.Conn) {
	r.until(r.nats[i].name+" to listen", func() (err error) {
		conn, err = r.connect(i)
		return err
	})
	return conn
}

// leader returns the NATS server that leads a stream.
func (r *rig) leader(stream string) int { return r.leaderAsSeenBy(0, stream) }

func (r *rig) leaderAsSeenBy(server int, stream string) (i int) {
	r.until("the leader of "+stream, func() (err error) {
		i, err = r.askLeader(server, stream)
		return err
	})
	return i
}

func (r *rig) askLeader(server int, stream string) (i int, _ error) {
	conn, err := r.connect(server)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(r.Context(), streams.Attempt)
	defer cancel()
	info, err := streams.Info(ctx, lt.Must(jetstream.New(conn)), stream)
	if err == nil {
		_, err = fmt.Sscanf(info.Cluster.Leader, "n%d", &i)
	}
	return i, err
}

func (r *rig) health(i int) error {
	resp, err := r.http.Get("http://" + r.monitors[i] + "/healthz")
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if text, _ := io.ReadAll(resp.Body); resp.StatusCode != http.StatusOK {
		return fmt.Errorf("%s", text)
	}
	return nil
}

// awaitHealth waits until all is as it should be, before the next fault.
func (r *rig) awaitHealth() {
	for i := range 3 {
		r.until(r.nats[i].name, func() error { return r.health(i) })
	}
	for i := range 3 {
		r.until("three replicas", func() error {
			var s api.Status
			if err := r.call(i, "GET /v1/status", nil, &s); err != nil || s.Current == 3 {
				return err
			}
			return fmt.Errorf("%d keep up", s.Current)
		})
	}
}
