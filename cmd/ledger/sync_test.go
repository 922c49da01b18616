package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	lt "jobledger/internal/testing/ledgertest"
)

func monitorsOf(servers ...*server.Server) string {
	var urls []string
	for _, s := range servers {
		urls = append(urls, "http://"+s.MonitorAddr().String())
	}
	return "--nats-monitor=" + strings.Join(urls, ",")
}

func TestOneServerMustBeKnownToSync(t *testing.T) {
	t.Parallel()
	h, s, other := newHome(t), runNATS(t, "JS sync_interval: always}"), runNATS(t, "JS sync_interval: always}")
	url := "--nats=" + s.ClientURL()
	h.refuses("to --nats-monitor, or accept that a power failure can lose acknowledged writes by giving NATS's interval to --sync", url)
	h.refuses("cannot tell", url, "--sync=always")
	h.refuses("connection refused", url, "--nats-monitor=http://"+lt.FreePort().String())
	h.refuses("none of the monitors", url, monitorsOf(other))
	if served := h.serve(url, monitorsOf(s)); strings.Contains(served.stderr(), "power failure") {
		t.Errorf("a warning in %s", served.stderr())
	}
}

func TestAnOldServerIsFoundByItsMonitor(t *testing.T) {
	t.Parallel()
	s := runNATS(t, "JS}")
	varz := lt.Must(s.Varz(nil))
	varz.Name, varz.Version = "n3", "2.12.15"
	old := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { lt.Check(json.NewEncoder(w).Encode(varz)) }))
	defer old.Close()
	newHome(t).refuses(`2.12.15 is too old (on "n3"): upgrade the NATS servers to 2.15`, "--nats="+s.ClientURL(), monitorsOf(s)+","+old.URL, "--sync=2m")
}

func TestEveryServerOfAClusterMustBeKnownToSync(t *testing.T) {
	t.Parallel()
	ports := lt.FreePorts(6)
	peers, monitors, stores := ports[:3], ports[3:], []string{t.TempDir(), t.TempDir(), t.TempDir()}
	start := func(i int, sync string) *server.Server {
		return runNATS(t, fmt.Sprintf("server_name: n%d\nhttp: %q\njetstream {store_dir: %q, sync_interval: %s}\ncluster {name: c, listen: %q, routes: [nats://%s]}",
			i, monitors[i], stores[i], sync, peers[i], strings.Join(peers, ", nats://")))
	}
	stop := func(s *server.Server) { s.Shutdown(); s.WaitForShutdown() }
	a, b, c := start(0, "always"), start(1, "always"), start(2, "always")
	h, url, all := newHome(t), "--nats="+a.ClientURL(), "--nats-monitor=http://"+strings.Join(monitors, ",http://")
	h.stop(h.serve(url, all))
	h.refuses("only 1 of 3", url, monitorsOf(a))
	h.refuses("only 2 of 3", url, monitorsOf(a, b, b))
	h.refuses("connection refused", url, monitorsOf(a, b)+",http://"+lt.FreePort().String())
	h.refuses("another cluster", url, monitorsOf(a, b, runNATS(t, "JS sync_interval: always}")))

	// A server that has passed may be down.
	stop(c)
	h.stop(h.serve(url, all))

	// One that has not is waited for.
	waits := func(h home) *process {
		p := h.start("serve", "--listen=off", url, all)
		lt.Eventually(t, "it to decide", func() bool { return regexp.MustCompile("only 2 of 3|msg=serving").MatchString(p.stderr()) })
		if strings.Contains(p.stderr(), "msg=serving") {
			t.Fatalf("it did not wait: %s", p.stderr())
		}
		return p
	}
	refusesLax := func(p *process) {
		h.finish(p, 2)
		if !strings.Contains(p.stderr(), "does not sync each write at "+monitors[2]) {
			t.Errorf("with a server that does not sync: %s", p.stderr())
		}
	}
	newcomer := waits(newHome(t))
	c = start(2, "2m")
	refusesLax(newcomer)

	// Having passed once counts no longer when it has failed since.
	refusesLax(h.start("serve", "--listen=off", url, all))
	stop(c)
	waits(h)
}
