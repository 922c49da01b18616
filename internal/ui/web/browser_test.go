package web_test

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"jobledger/internal/api"
	lt "jobledger/internal/testing/ledgertest"
	"jobledger/subjects"
)

// A process is a `ledger serve` that has printed its link.
type process struct {
	*exec.Cmd
	log string
}

func serve(t testing.TB, binary string, flags ...string) process {
	p := process{exec.CommandContext(t.Context(), binary, append([]string{"serve"}, flags...)...), filepath.Join(t.TempDir(), "log")}
	log := lt.Must(os.Create(p.log))
	p.Stdout, p.Stderr, p.Env = log, log, []string{"TMPDIR=" + t.TempDir()}
	lt.Check(p.Start())
	t.Cleanup(func() { _, _ = p.Wait(), log.Close() })
	p.await(t, `works once`)
	return p
}

func (p process) output() string { return string(lt.Must(os.ReadFile(p.log))) }

// await returns what a pattern's last group matches in the output.
func (p process) await(t testing.TB, pattern string) string {
	var found []string
	lt.Eventually(t, pattern, func() bool {
		found = regexp.MustCompile(pattern).FindStringSubmatch(p.output())
		return found != nil
	})
	return found[len(found)-1]
}

func (p process) link(t testing.TB) string { return p.await(t, `once\): (\S+)\n`) }

func TestInChromium(t *testing.T) {
	lt.Slow(t)
	t.Parallel()
	binary := lt.Binary()
	for name, test := range map[string]func(*testing.T, string){"an operator": testAnOperator, "an incident": testAnIncident, "sessions": testSessions, "the demo": testTheDemo} {
		t.Run(name, func(t *testing.T) { test(t, binary) })
	}
}

type css = chromedp.CSS

// A reload would lose the mark.
const mark, marked = `window.marked = true`, `window.marked`

func testAnOperator(t *testing.T, binary string) {
	dir := t.TempDir()
	flags := []string{"--data", dir, "--listen", lt.FreePort().String()}
	p := serve(t, binary, flags...)
	r, b := rigOf(t, dir, p.link(t)), newBrowser(t)

	t.Log("signs in by the link, and then by a token")
	b.do(chromedp.Navigate(r.link))
	b.sees("#first-job", "ledger run -- uname -a")
	b.until(`document.cookie === "" && location.search === ""`)
	b.do(chromedp.Click(css("[action=sign-out] button")))
	b.sees("h1", "Sign in")
	b.do(chromedp.Navigate(r.link))
	b.sees(".problem", "That link has been used")
	token := r.token(api.TokenOrder{Role: "read"})
	b.do(chromedp.Navigate(r.base+"jobs"), chromedp.SendKeys(css("[name=token]"), token.Secret+kb.Enter))
	b.sees("h1", "Jobs")

	t.Log("sees jobs appear while typing, and filters them")
	const script = `<script>window.planted = true</script><img src=x onerror="window.planted = true">`
	b.do(chromedp.SendKeys(css("[name=fun]"), "cmd"))
	r.publish("j1", "test.ping", "web1")
	r.publish("j2", "cmd.run", script, "web1", "web2")
	b.sees("#jobs", "test.ping")
	b.do(chromedp.KeyEvent(".*" + kb.Enter))
	b.until(`location.search === "?fun=cmd.*" || location.search === "?fun=cmd.%2A"`)
	b.until(`document.querySelectorAll("#jobs tbody tr").length === 1`)
	b.do(chromedp.Click(css("#jobs .main a")))
	b.sees("#grid h2", "0 of 3 returned")

	t.Log("watches a return arrive, with a script in its id and its result")
	b.run(mark)
	b.do(chromedp.Focus(css("#cells")), chromedp.KeyEvent(kb.End), chromedp.KeyEvent(kb.ArrowLeft))
	b.sees("#readout", "web1: pending")
	r.answer("j2", script, "result: "+script, 1)
	b.sees("#cells .failed", script)
	b.sees("#outcomes pre", "result: "+script)
	b.until(marked + ` && !window.planted && !document.querySelector("main script, main img") && document.activeElement.textContent === "web1"`)

	t.Log("is told of a restart, and sees what came after it")
	lt.Check(p.Process.Kill())
	_ = p.Wait()
	b.sees("#offline", "Not up to date")
	b.sees("#grid h2", "1 of 3 returned")
	again := serve(t, binary, flags...)
	r = rigOf(t, dir, again.link(t))
	r.answer("j2", "web1", strings.Repeat("a long result\n", 20_000), 0)
	b.sees("#grid h2", "2 of 3 returned")
	b.until(marked + ` && document.getElementById("offline").hidden`)

	t.Log("loads a big result, which stays as the page moves on")
	b.do(chromedp.Click(css("[data-load=click]")))
	b.until(`document.getElementById("outcomes").textContent.length > 200000`)
	r.answer("j2", "web2", "short", 0)
	b.sees("#grid h2", "3 of 3 returned")
	b.until(marked + ` && document.getElementById("outcomes").textContent.length > 200000`)

	t.Log("goes back in time by keyboard")
	b.do(chromedp.SendKeys(css("#time summary"), kb.Enter), chromedp.Focus(css("#time [type=range]")))
	b.do(chromedp.KeyEvent(kb.Home), chromedp.KeyEvent(kb.ArrowRight), chromedp.KeyEvent(kb.ArrowRight))
	b.sees("#time label", "To event 3 of")
	b.do(chromedp.KeyEvent(kb.Tab), chromedp.KeyEvent(kb.Enter))
	b.sees("#past", "after event 3")
	b.sees("#grid h2", "0 of 3 returned") // the first event is the token's

	t.Log("watches 10,000 minions answer")
	answerAll := r.wideJob()
	b.do(chromedp.Navigate(r.base + "job?jid=wide"))
	b.until(`document.querySelectorAll("#cells .pending").length === 10000`)
	answerAll()
	b.until(`document.querySelectorAll("#cells .ok").length === 9900 && document.querySelectorAll("#cells .failed").length === 100`)

	t.Log("is signed out when the token is revoked")
	lt.Must(r.client.RevokeToken(t.Context(), token.ID, ""))
	b.sees("h1", "Sign in")
	admin := strings.TrimSpace(string(lt.Must(os.ReadFile(filepath.Join(dir, "admin.token")))))
	if logs := p.output() + again.output(); strings.Contains(logs, token.Secret) || strings.Contains(logs, admin) {
		t.Errorf("a token is in the log: %s", logs)
	}
}

// wideJob publishes the job "wide" to 10,000 minions, of which one in a hundred will fail.
func (r rig) wideJob() (answerAll func()) {
	minions := make([]string, 10_000)
	var returns []api.Record
	for i := range minions {
		minions[i] = fmt.Sprintf("node%05d.example.test", i)
		returns = append(returns, record(subjects.Return, "wide", minions[i], object{"return": true, "retcode": i % 100 / 99}))
	}
	r.publish("wide", "test.ping", minions...)
	return func() {
		for batch := range slices.Chunk(returns, api.MaxBatch) {
			lt.Must(r.client.AppendBatch(r.Context(), batch))
		}
	}
}

func BenchmarkGrid(b *testing.B) {
	dir := b.TempDir()
	r, tab := rigOf(b, dir, serve(b, lt.Binary(), "--data", dir, "--listen", "127.0.0.1:0").link(b)), newBrowser(b)
	r.wideJob()()
	tab.do(chromedp.Navigate(r.link))
	const painted = `new Promise(done => requestAnimationFrame(() => setTimeout(done)))`
	for name, steps := range map[string][]chromedp.Action[chromedp.Void]{
		"open":   {chromedp.Navigate(r.base + "job?jid=wide"), chromedp.Evaluate[chromedp.Void](painted, chromedp.EvalAwaitPromise)},
		"update": {chromedp.Evaluate[chromedp.Void](`page.tag = ""; document.querySelector("#cells a").className = ""; refresh().then(() => `+painted+`)`, chromedp.EvalAwaitPromise)},
	} {
		tab.do(chromedp.Navigate(r.base + "job?jid=wide"))
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				tab.do(steps...)
			}
		})
	}
}

func testTheDemo(t *testing.T, binary string) {
	p := serve(t, binary, "--demo")
	dir := p.await(t, `--data (\S+) job list`)
	r, b := rigOf(t, dir, p.link(t)), newBrowser(t)
	b.do(chromedp.Navigate(r.link))
	b.sees(".simulated", "Simulated fleet")
	b.sees("#running", "returned")

	v := r.signedIn()
	v.get("./").says("tiles", "of 48 minions", "Drifted 2", "Silent 1").says("causes", "app-config", "first failed at revision", "last passed at")
	v.get("states?only=flapping").says("states", "warm-up")
	v.get("states?only=slow").says("states", "app-packages", "slowed on 3 minions")
	v.get("changes?corrective=true&name=/etc/*").says("changes", "sshd_config", "corrective", "+PermitRootLogin no")
	v.get("jobs?metadata=ledger_retry").says("jobs", "state.apply")
	v.get("./?at=300").says("latest", "min ago").lacks("latest", "h ago") // as it would be 29 hours later
	v.get("./?at=16h").says("causes", "app-service")
	rollout := v.get("jobs?fun=runner.*&status=failed").links("href")
	job := rollout[slices.IndexFunc(rollout, func(link string) bool { return strings.HasPrefix(link, "job?") })]
	v.get(job).says("tree", "ok shop:api", "failed shop:storefront").says("grid", "1 of 1 returned")

	// No page is wider than a phone.
	b.do(chromedp.EmulateViewport(360, 740))
	for _, address := range []string{"./", "jobs", job, "events" + job[len("job"):], "minions", "causes", "minion?id=web04", "topology", "service?name=shop:api", "machines",
		"states", "states?only=slow", "state?id=app-config", "changes", "search?text=lock",
	} {
		v.get(address).is(http.StatusOK)
		b.do(chromedp.Navigate(r.base + address))
		if excess := lt.Must(chromedp.Run(b.ctx, chromedp.Evaluate[int](`document.documentElement.scrollWidth - innerWidth`))); excess > 0 {
			t.Errorf("%s is %d pixels too wide", address, excess)
		}
	}

	b.do(chromedp.Navigate(r.base + "topology"))
	b.until(`document.querySelector(".node .box").getBoundingClientRect().height >= 68`)

	lt.Check(p.Process.Signal(syscall.SIGINT))
	lt.Check(p.Wait())
	if _, err := os.Stat(dir); err == nil {
		t.Errorf("the demo left %s behind", dir)
	}
}
