package web_test

import (
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/html"

	lt "jobledger/internal/testing/ledgertest"
	"jobledger/subjects"
)

var (
	// ownAddress matches those of the pages and their files.
	ownAddress = regexp.MustCompile(`^(#content|static/[\w.]+(\?\w+)?|(\./|[a-z-]+)(\?[\w%&=+.~-]*)?)$`)
	// elsewhere matches links that would make a crawl endless, or are there to narrow a page.
	elsewhere = regexp.MustCompile(`^#|[?&](at|since|verdict|span)=`)
)

// crawl follows each link of the present, and expects a page there.
func (v user) crawl(visit func(page)) {
	v.Helper()
	for seen, i := []string{"./"}, 0; i < len(seen); i++ {
		p := v.get(seen[i]).is(http.StatusOK)
		if !strings.HasPrefix(p.header.Get("Content-Type"), "text/html") {
			continue
		}
		visit(p)
		for _, link := range p.links("href") {
			if !elsewhere.MatchString(link) && !slices.Contains(seen, link) {
				seen = append(seen, link)
			}
		}
	}
}

// plant puts a text wherever a minion or a user can write one.
func (r rig) plant(text string) {
	lt.Must(r.client.Append(r.Context(), record(subjects.Publish, text, "", object{
		"fun": text, "arg": []any{text, object{text: text}}, "tgt": text, "tgt_type": text, "user": text,
		"minions": []string{text}, "missing": []string{text + "?"}, "metadata": object{text: text},
	})))
	r.answer(text, text, object{text: text}, 1)
	r.publish(text+"2", "state.apply", text)
	r.answer(text+"2", text, stateRun(text, false, text, object{"diff": "@@\n+" + text + "\n", text: text}), 2)
	r.declare(strings.ReplaceAll(text, "/", ""), text)
}

func TestTextStaysText(t *testing.T) {
	r := newRig(t)
	texts := []string{`"'></title></svg><script>planted()</script><x-planted onclick=planted()>`, "javascript:planted()", "..", "a b&c=d#e%2F/é+"}
	for _, text := range texts {
		r.plant(text)
	}
	v, showing := r.signedIn(), map[string]bool{}
	check := func(p page) {
		for n := range p.root().Descendants() {
			if n.Type == html.ElementNode && (n.Data == "x-planted" || n.Data == "script" && n.FirstChild != nil) {
				t.Errorf("%s has a planted <%s>", p.address, n.Data)
			}
			for _, a := range n.Attr {
				isAddress := slices.Contains([]string{"href", "src", "action", "data-source"}, a.Key)
				if strings.HasPrefix(a.Key, "on") || a.Key == "style" || isAddress && !ownAddress.MatchString(a.Val) {
					t.Errorf("%s has %s=%q", p.address, a.Key, a.Val)
				}
			}
		}
		if name, _, _ := strings.Cut(p.address, "?"); strings.Contains(p.text("content"), "<script>planted()") {
			showing[name] = true
		}
	}
	v.crawl(check)
	for _, name := range []string{"", "jobs", "job", "result", "events", "minions", "minion", "causes", "topology", "service", "machines", "states", "state", "changes"} {
		if !showing[name] {
			t.Errorf("the page %q never showed the text", name)
		}
	}
	for _, text := range texts {
		for _, address := range []string{"jobs?fun=", "jobs?since=", "jobs?metadata=", "jobs?at=", "jobs?", "minions?id=", "job?jid=x", "job?jid=..&minion=", "find?q=", "search?text=", "diff?from=..2&to="} {
			check(v.get(address + url.QueryEscape(text)))
			check(r.stranger().get(address + url.QueryEscape(text)))
		}
	}
}

func TestWhatIsInvisibleIsShown(t *testing.T) {
	r := newRig(t)
	r.publish("j1", "cmd.run", "web\u202e10")
	r.answer("j1", "web\u202e10", []byte("bell\x07 and \xff"), 0)
	p := r.signedIn().get("job?jid=j1").says("cells", `web\u202e10`).says("outcomes", `bell\`)
	if strings.ContainsAny(p.body, "\u202e\x07\ufffd") {
		t.Errorf("the page has what cannot be seen: %q", p.text("content"))
	}
}
