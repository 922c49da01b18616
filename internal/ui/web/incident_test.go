package web_test

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"jobledger/internal/api"
	lt "jobledger/internal/testing/ledgertest"
	"jobledger/subjects"
)

func testAnIncident(t *testing.T, binary string) {
	dir := t.TempDir()
	r, b := rigOf(t, dir, serve(t, binary, "--data", dir, "--listen", "127.0.0.1:0").link(t)), newBrowser(t)
	long := func(n int) string { return fmt.Sprint("application-server.production.europe-west.example.test-", n) }
	r.publish("ping", "test.ping", "db")
	r.publish("run", "cmd.run", long(1), long(2), long(3))
	r.answer("run", long(2), "No space left", 1)

	t.Log("goes back, and finds the fields as the list has them")
	b.do(chromedp.Navigate(r.link), chromedp.Navigate(r.base+"jobs"))
	b.typeInto("[name=fun]", "cmd.run"+kb.Enter)
	const agree = `document.querySelector("[name=fun]").value === %q && document.querySelectorAll("#jobs tbody tr").length === %d`
	b.until(fmt.Sprintf(agree, "cmd.run", 1))
	b.typeInto("[name=fun]", " and more")
	b.run(`document.querySelector("#jobs .main a").click()`)
	b.sees("#grid h2", "1 of 3 returned")
	b.run(`history.back()`)
	b.until(fmt.Sprintf(agree, "cmd.run", 1))
	b.run(`history.back()`)
	b.until(fmt.Sprintf(agree, "", 2))

	t.Log("keeps reading one result while another minion joins its group")
	b.do(chromedp.Navigate(r.base + "job?jid=run"))
	b.sees(".result", "From "+long(2))
	r.answer("run", long(1), "No space left", 1)
	b.sees("#outcomes summary", "2 minions")
	b.sees(".result", "From "+long(2))

	t.Log("finds a minion by typing")
	b.typeInto("#grid [name=minion]", "TEST-3")
	b.until(`document.querySelectorAll("#cells a").length === 1 && document.activeElement.name === "minion"`)

	t.Log("tells long ids apart on a phone")
	b.do(chromedp.EmulateViewport(360, 740))
	for _, address := range []string{"job?jid=run", "minions", "machines"} {
		b.do(chromedp.Navigate(r.base + address))
		b.sees(".cut", long(3))
		b.until(`document.documentElement.scrollWidth <= innerWidth && [...document.querySelectorAll(".cut")].every(e => e.scrollWidth <= e.clientWidth + 1)`)
	}

	t.Log("searches, and asks for more")
	var many []api.Record
	for i := range 60 {
		many = append(many, record(subjects.Return, "many", fmt.Sprint("m", i), object{"return": "no SPACE"}))
	}
	lt.Must(r.client.AppendBatch(t.Context(), many))
	b.typeInto("[name=q]", "no space"+kb.Enter)
	b.until(`document.querySelectorAll(".hit").length === 50`)
	b.run(`document.querySelector("[data-load=click]").click()`)
	b.sees("#results", "All is searched: 62 hits")
	b.until(`document.querySelectorAll(".hit mark").length === 62`)
}

// testSessions puts two servers of a cluster behind one address, as a balancer does, and each speaks TLS.
func testSessions(t *testing.T, binary string) {
	cluster := lt.NewCluster(t)
	cert, key := lt.Certificate(t)
	var servers []*url.URL
	var r rig
	for _, s := range cluster.Servers[:2] {
		dir := t.TempDir()
		r = rigOf(t, dir, serve(t, binary, "--data", dir, "--listen", "127.0.0.1:0", "--tls-cert", cert, "--tls-key", key, "--nats", s.ClientURL(), "--sync=2m").link(t))
		servers = append(servers, lt.Must(url.Parse(strings.TrimSuffix(r.base, "/ui/"))))
	}
	var chosen atomic.Int32
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(lt.Must(os.ReadFile(cert)))
	front := httptest.NewTLSServer(&httputil.ReverseProxy{
		Rewrite: func(p *httputil.ProxyRequest) {
			p.SetURL(servers[chosen.Load()])
			p.Out.Host = p.In.Host
		},
		Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}},
	})
	t.Cleanup(front.Close)
	b := newBrowser(t, chromedp.IgnoreCertErrors)

	b.do(chromedp.Navigate(r.link))
	b.sees("#first-job", "No jobs yet")
	b.until(`location.protocol === "https:"`)

	b.do(chromedp.Navigate(front.URL + "/ui/jobs"))
	b.sees(".sign-in", "--data DIR")
	b.typeInto("[name=token]", r.token(api.TokenOrder{Role: "read"}).Secret+kb.Enter)
	b.sees("h1", "Jobs")
	b.run(mark)
	chosen.Store(1)
	r.publish("j1", "test.ping", "m")
	b.sees("#jobs", "test.ping")
	b.until(marked)
	b.run(`document.querySelector("[action=sign-out] button").click()`)
	b.sees("h1", "Sign in")
	chosen.Store(0)
	b.do(chromedp.Navigate(front.URL + "/ui/jobs"))
	b.sees("h1", "Sign in")
}
