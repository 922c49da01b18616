package notify

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"jobledger/internal/api"
	lt "jobledger/internal/testing/ledgertest"
)

func TestSlackTextStaysText(t *testing.T) {
	t.Parallel()
	const hostile = "<!channel> <@U1> @here ~town #general [pay](https://evil.example) <http://evil.example|x> www.evil.example a@evil.example mailto:x &amp; ![](x)\u202e"
	m := message{Type: causeOpened, Data: data{State: hostile, Function: hostile, Name: "n" + hostile, Message: hostile + "\n" + hostile, Minions: []string{hostile, "b"}, Users: []string{hostile}}}
	text := slackBody(m.sealed(time.Now()).shown("https://ledger.example.org")).(map[string]any)["text"].(string)
	own, link, _ := strings.Cut(text, "\n<https://ledger.example.org/ui/")
	if live := regexp.MustCompile(`<|[^\n]>|[@#~]\w|\]\(|:/|:\w|\w\.\w|\x{202e}`).FindString(own); live != "" {
		t.Errorf("%q is live in %s", live, own)
	}
	if !strings.Contains(strings.ReplaceAll(own, "\u200b", ""), "&lt;!channel&gt; &lt;@U1&gt; @here ~town #general [pay](https://evil.example)") || !strings.Contains(own, "&amp;amp;") {
		t.Errorf("it reads otherwise: %s", own)
	}
	if !regexp.MustCompile(`^state\?id=[\w%+.~-]+\|Open in the ledger>$`).MatchString(link) {
		t.Errorf("the link ends in %s", link)
	}
}

// startAlertmanager runs a real one, which passes its alerts on to an inbox.
func startAlertmanager(t *testing.T, to *lt.Inbox) (url string, restart func()) {
	binary, _ := exec.LookPath("prometheus-alertmanager")
	binary, err := exec.LookPath(cmp.Or(binary, "alertmanager"))
	if err != nil {
		t.Fatalf("%v: install prometheus-alertmanager, or put alertmanager on the PATH", err)
	}
	config := file(t, fmt.Sprintf(`{route: {receiver: a, group_by: [alertname], group_wait: 0s, group_interval: 1s}, receivers: [{name: a, webhook_configs: [{url: %q}]}]}`, to.URL))
	addr, dir := lt.FreePorts(1)[0], t.TempDir()
	p := &lt.Process{Log: filepath.Join(dir, "log"), Argv: []string{binary, "--config.file", config, "--storage.path", dir, "--web.listen-address", addr, "--cluster.listen-address="}}
	p.Start()
	t.Cleanup(func() { p.End(syscall.SIGKILL) })
	return "http://" + addr, func() {
		p.End(syscall.SIGKILL)
		p.Start()
	}
}

func TestAlertmanager(t *testing.T) {
	t.Parallel()
	lt.Slow(t)
	r, pager := newRig(t), lt.NewInbox(t)
	url, restart := startAlertmanager(t, pager)
	awaitAlerts := func(want ...string) (active []alert) {
		t.Helper()
		lt.Eventually(t, fmt.Sprint("the alerts ", want), func() bool {
			response, err := http.Get(url + "/" + alertsPath)
			if err != nil {
				return false
			}
			defer response.Body.Close()
			active = nil
			lt.Check(json.NewDecoder(response.Body).Decode(&active))
			got := api.List(active, func(a alert) string { return a.Labels["alertname"] + " " + a.Labels["state"] + a.Labels["minion"] })
			return slices.Equal(slices.Sorted(slices.Values(got)), want)
		})
		return active
	}
	awaitAlerts()
	r.inbox = &lt.Inbox{URL: url}
	r.start("format: alertmanager, events: [cause.opened]")
	r.atOnce(func() { r.apply("nginx", "down \"x\"", "a", "b") })
	a := awaitAlerts("SaltStateFailing nginx")[0]
	if a.Annotations["count"] != "2" || a.Annotations["description"] != `down "x"` || a.Annotations["revision"] != "c-j00001" || a.GeneratorURL != "https://ledger.example.org/ui/state?id=nginx" {
		t.Errorf("%+v", a)
	}
	pager.Await(1)

	// It is reminded of what it has forgotten, and is told the end of all that it saw begin.
	restart()
	r.atOnce(func() {})
	awaitAlerts("SaltStateFailing nginx")
	pager.Await(2)
	r.apply("nginx", "", "a", "b")
	awaitAlerts()
	r.contains(string(pager.Await(3)[2].Body), `"status":"resolved"`, "no longer has this error on 2 minions")

	r.stop()
	w := r.n.watchers[0]
	for _, m := range []message{
		w.silence(minionSilent, []string{"a", "b"}), w.silence(minionReturned, []string{"a"}), damaged([]string{"lost"}),
		{Type: jobFailed, Data: data{JIDs: []string{"j"}, Minions: []string{"a"}}}, {Type: changeCorrective, Data: data{State: "\xff\n", JIDs: []string{"j"}}},
	} {
		if a := w.send(t.Context(), m.sealed(time.Now()).shown("")); a.failure != "" {
			t.Error(a.failure)
		}
	}
	if d := lt.Must(r.n.Test(t.Context(), "ops")); !d.Delivered {
		t.Errorf("%+v", d)
	}
	awaitAlerts("LedgerDamaged ", "LedgerTest example", "SaltCorrectiveChange \ufffd\n", "SaltJobFailed ", "SaltMinionSilent b")
}
