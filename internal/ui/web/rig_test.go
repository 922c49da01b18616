package web_test

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/net/html"

	"jobledger/internal/api"
	"jobledger/internal/api/client"
	"jobledger/internal/daemon"
	"jobledger/internal/storage/datadir"
	lt "jobledger/internal/testing/ledgertest"
	"jobledger/ledger"
	"jobledger/subjects"
)

type object = map[string]any

// A rig is a running ledger, with the link that it printed.
type rig struct {
	testing.TB
	client     *client.Client
	link, base string
}

func rigOf(t testing.TB, dir, link string) rig {
	c := lt.Must(client.New("unix://"+filepath.Join(dir, datadir.Socket), ""))
	t.Cleanup(c.Close)
	base, _, _ := strings.Cut(link, "enter?")
	return rig{t, c, link, base}
}

// newRig serves from this process, which the race detector watches.
func newRig(t *testing.T) rig {
	t.Parallel()
	cfg, links, ended := daemon.Default, make(chan string, 1), make(chan error, 1)
	cfg.Dir, cfg.Listen, cfg.Logger = t.TempDir(), "127.0.0.1:0", slog.New(slog.DiscardHandler)
	cfg.Started = func(link string) { links <- link }
	ctx, stop := context.WithCancel(context.Background())
	go func() { ended <- daemon.Serve(ctx, cfg) }()
	select {
	case err := <-ended:
		stop()
		panic(err)
	case link := <-links:
		t.Cleanup(func() { stop(); lt.Check(<-ended) })
		return rigOf(t, cfg.Dir, link)
	}
}

func record(kind subjects.Kind, jid, minion string, data object) api.Record {
	return api.Record{Kind: kind, JID: jid, Minion: minion, Data: lt.Must(ledger.ValueOf(data))}
}

func (r rig) publish(jid, fun string, minions ...string) {
	lt.Must(r.client.Append(r.Context(), record(subjects.Publish, jid, "", object{"fun": fun, "tgt": "*", "user": "alice", "minions": minions})))
}

func (r rig) answer(jid, minion string, result any, retcode int) {
	lt.Must(r.client.Append(r.Context(), record(subjects.Return, jid, minion, object{"return": result, "retcode": retcode})))
}

func (r rig) token(order api.TokenOrder) api.Token {
	return lt.Must(r.client.CreateToken(r.Context(), order))
}

func (r rig) change(ops ...object) {
	var c api.Change
	for _, op := range ops {
		c.Ops = append(c.Ops, lt.Must(ledger.ValueOf(op)))
	}
	lt.Must(r.client.Change(r.Context(), c))
}

// stateRun returns one of a file.managed, whose result is true, false or nil.
func stateRun(id string, result any, comment string, changes object) object {
	return object{"file_|-" + id + "_|-/etc/" + id + "_|-managed": object{
		"result": result, "comment": comment, "changes": changes, "duration": 12.5, "__run_num__": 0, "__sls__": id,
	}}
}

// A user keeps cookies, and runs no script.
type user struct {
	rig
	http *http.Client
}

func (r rig) stranger() user {
	return user{r, &http.Client{Jar: lt.Must(cookiejar.New(nil))}}
}

func (r rig) signedIn() user {
	v := r.stranger()
	v.post("sign-in", url.Values{"token": {r.token(api.TokenOrder{Role: "read"}).Secret}}).is(http.StatusOK)
	return v
}

type page struct {
	testing.TB
	status int
	header http.Header
	// address is where the redirects led, from the first page.
	address, body string
}

// do takes headers as names and their values.
func (v user) do(method, address, body string, headers ...string) page {
	req := lt.Must(http.NewRequestWithContext(v.Context(), method, lt.Must(lt.Must(url.Parse(v.base)).Parse(address)).String(), strings.NewReader(body)))
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	resp, err := v.http.Do(req)
	lt.Check(err)
	defer resp.Body.Close()
	return page{v.TB, resp.StatusCode, resp.Header, strings.TrimPrefix(resp.Request.URL.String(), v.base), string(lt.Must(io.ReadAll(resp.Body)))}
}

// get waits for a page however long it takes, as the script does.
func (v user) get(address string, headers ...string) page {
	return v.do(http.MethodGet, address, "", append(headers, "Ledger-Refresh", "1")...)
}

func (v user) post(address string, form url.Values, headers ...string) page {
	return v.do(http.MethodPost, address, form.Encode(), append(headers, "Content-Type", "application/x-www-form-urlencoded")...)
}

func (p page) is(status int) page {
	p.Helper()
	if p.status != status {
		p.Errorf("%s: status %d, want %d: %.500s", p.address, p.status, status, p.text("content"))
	}
	return p
}

func (p page) root() *html.Node { return lt.Must(html.Parse(strings.NewReader(p.body))) }

func attribute(n *html.Node, name string) string {
	for _, a := range n.Attr {
		if a.Key == name {
			return a.Val
		}
	}
	return ""
}

// text returns the words of the element with an id, with one space between them.
func (p page) text(id string) string {
	var words []string
	for n := range p.root().Descendants() {
		if attribute(n, "id") == id {
			for part := range n.Descendants() {
				if part.Type == html.TextNode {
					words = append(words, strings.Fields(part.Data)...)
				}
			}
		}
	}
	return strings.Join(words, " ")
}

// says expects an element to have some texts, in their order.
func (p page) says(id string, texts ...string) page {
	p.Helper()
	rest, found := p.text(id), false
	for _, text := range texts {
		_, rest, found = strings.Cut(rest, text)
		if !found {
			p.Errorf("%s: #%s lacks %q in its place: %.1500s", p.address, id, text, p.text(id))
			break
		}
	}
	return p
}

func (p page) lacks(id, text string) page {
	p.Helper()
	if strings.Contains(p.text(id), text) {
		p.Errorf("%s: #%s has %q: %.1500s", p.address, id, text, p.text(id))
	}
	return p
}

// links returns the addresses of the links with an attribute.
func (p page) links(with string) (addresses []string) {
	for n := range p.root().Descendants() {
		if n.Data == "a" && attribute(n, with) != "" {
			addresses = append(addresses, attribute(n, "href"))
		}
	}
	return addresses
}

func quoted(s string) string { return string(lt.Must(json.Marshal(s))) }
