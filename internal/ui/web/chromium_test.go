package web_test

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	lt "jobledger/internal/testing/ledgertest"
)

// A browser is one tab of Chromium.
type browser struct {
	testing.TB
	ctx context.Context
}

// newBrowser fails the test for any exception, and for anything that the policy blocks.
func newBrowser(t testing.TB, more ...chromedp.ExecAllocatorOption) browser {
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatalf("%v: install Debian's package chromium", err)
	}
	opts := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.WindowSize(1280, 900),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // it has none for root
		// It can reach nothing but loopback.
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, stop := context.WithTimeout(context.Background(), 10*time.Minute)
	ctx, quit := chromedp.NewExecAllocator(ctx, append(opts, more...)...)
	ctx, leave := chromedp.NewContext(ctx)
	var console sync.WaitGroup
	t.Cleanup(func() { leave(); quit(); stop(); console.Wait() })
	lt.Check(chromedp.Do(ctx))
	messages := chromedp.Console(ctx)
	console.Go(func() {
		for m, err := range messages {
			if err == nil && m.Source != "network" && (m.IsException() || m.Type == "error") {
				t.Errorf("the console says: %s", m)
			}
		}
	})
	return browser{t, ctx}
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.Fatal(err)
	}
}

// until waits for an expression to hold, also across navigations.
func (b browser) until(expression string) {
	b.Helper()
	lt.Eventually(b, expression, func() bool {
		holds, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool](`document.readyState === "complete" && Boolean(`+expression+")"))
		time.Sleep(20 * time.Millisecond)
		return holds
	})
}

// sees waits for a visible element to have a text.
func (b browser) sees(selector, text string) {
	b.Helper()
	b.until(strings.NewReplacer("SELECTOR", quoted(selector), "TEXT", quoted(text)).Replace(
		`[...document.querySelectorAll(SELECTOR)].some(e => e.checkVisibility() && e.textContent.includes(TEXT))`))
}

func (b browser) run(script string) {
	b.Helper()
	b.do(chromedp.Evaluate[chromedp.Void](script))
}

// typeInto finds its field by script: chromedp's own copy of a page does not follow the browser's history.
func (b browser) typeInto(selector, keys string) {
	b.Helper()
	b.until(`document.querySelector(` + quoted(selector) + `)`)
	b.run(`document.querySelector(` + quoted(selector) + `).focus()`)
	b.do(chromedp.KeyEvent(keys))
}
