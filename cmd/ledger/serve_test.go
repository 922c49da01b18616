package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"jobledger/internal/api"
	"jobledger/internal/api/client"
	lt "jobledger/internal/testing/ledgertest"
	"jobledger/ledger"
	"jobledger/subjects"
)

func TestKillLosesNothingAcknowledged(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	var acknowledged sync.Map
	var count atomic.Int64
	for round := range 3 {
		s := h.serve()
		c := lt.Must(client.New(s.url, s.token))
		ctx, cancel := context.WithCancel(t.Context())
		var writers sync.WaitGroup
		for w := range 8 {
			writers.Go(func() {
				for i := range 10_000 {
					r := api.Record{Kind: subjects.Return, JID: fmt.Sprint(round, "-", w), Minion: fmt.Sprint(i)}
					value := make([]byte, 100)
					if w == 0 {
						value = make([]byte, 1<<20)
					}
					_, _ = rand.Read(value)
					r.Data = lt.Must(ledger.ValueOf(ledger.Result{Value: value}))
					if _, err := c.Append(ctx, r); err != nil {
						return
					}
					acknowledged.Store([2]string{r.JID, r.Minion}, r.Data.Get("return").String())
					count.Add(1)
				}
			})
		}
		lt.Eventually(t, "writes", func() bool {
			_, large := acknowledged.Load([2]string{fmt.Sprint(round, "-0"), "0"})
			return large && count.Load() > int64(200*(round+1))
		})
		lt.Check(s.Process.Kill())
		h.finish(s.process, -1)
		cancel()
		writers.Wait()
	}

	s := h.serve()
	c, jobs := lt.Must(client.New(s.url, s.token)), map[string]api.Job{}
	for summary, err := range c.Jobs(t.Context(), nil, 0) {
		lt.Check(err)
		jobs[summary.JID] = lt.Must(c.Job(t.Context(), summary.JID, nil))
		if summary.Counts["ok"] != len(jobs[summary.JID].Minions) {
			t.Errorf("the view has %v for job %s, the log %d returns", summary.Counts, summary.JID, len(jobs[summary.JID].Minions))
		}
	}
	for key, want := range acknowledged.Range {
		if id := key.([2]string); jobs[id[0]].Minions[id[1]].Value.String() != want {
			t.Fatalf("the return of %v is lost", id)
		}
	}
}

func TestServe(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	lt.Check(os.Mkdir(h.dir, 0o755))
	s := h.serve()
	h.run("run", "true")

	lt.Check(filepath.WalkDir(h.dir, func(path string, entry fs.DirEntry, err error) error {
		if top := path == h.dir || filepath.Dir(path) == h.dir; err == nil && top && lt.Must(entry.Info()).Mode()&0o077 != 0 {
			t.Errorf("%s is open to others", path)
		}
		return nil
	}))
	resp, err := http.Get(s.url + "/healthz")
	lt.Check(err)
	lt.Check(resp.Body.Close())
	if resp.StatusCode != http.StatusOK {
		t.Error(resp.Status)
	}
	remote := func(token string, code int) string {
		p := h.command("ledger", "job", "list")
		p.Env = append(p.Env, "LEDGER_SERVER="+s.url, "LEDGER_TOKEN="+token, "LEDGER_DATA="+t.TempDir())
		return h.finish(p.start(), code) + p.stderr()
	}
	says := func(got, want string) {
		t.Helper()
		if !strings.Contains(got, want) {
			t.Errorf("%q lacks %q", got, want)
		}
	}
	says(remote(s.token, 0), "cmd.run true")
	says(remote("wrong", 2), "admin.token")

	second := h.start("serve")
	says(h.finish(second, 5)+second.stderr(), "another ledger serve is running")
	busy := newHome(t).start("serve", "--listen", strings.TrimPrefix(s.url, "http://"))
	says(h.finish(busy, 2)+busy.stderr(), "address already in use")

	// A silent connection does not hold up the stop.
	defer lt.Must(net.Dial("tcp", strings.TrimPrefix(s.url, "http://"))).Close()
	h.stop(s)
	if _, err := os.Stat(filepath.Join(h.dir, "ledger.sock")); err == nil || strings.Contains(s.stderr(), s.token) {
		t.Errorf("the socket is still there, or the token is in the log: %s", s.stderr())
	}
	says(remote(s.token, 5), "cannot reach the ledger")
	if again := h.serve("--sync", "1s"); again.token != s.token || !strings.Contains(again.stderr(), "power failure") {
		t.Errorf("the token changed, or relaxed sync came with no warning: %s", again.stderr())
	}
}

func TestUnwritableDirectory(t *testing.T) {
	// Root may write anywhere, so then the command runs as nobody.
	dir := lt.Must(os.MkdirTemp("", "unwritable"))
	defer os.RemoveAll(dir)
	binary := filepath.Join(dir, "ledger")
	lt.Check(os.WriteFile(binary, lt.Must(os.ReadFile(lt.Must(os.Executable()))), 0o755))
	lt.Check(os.Chmod(dir, 0o555))
	defer func() { lt.Check(os.Chmod(dir, 0o700)) }()
	h := home{T: t, dir: filepath.Join(dir, "data")}
	for _, args := range [][]string{{"serve", "--listen", "off"}, {"job", "list"}} {
		p := h.command(binary, args...)
		if os.Geteuid() == 0 {
			p.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
		}
		h.finish(p.start(), 5)
		if !strings.Contains(p.stderr(), "cannot write to data directory "+h.dir) {
			t.Errorf("%s: %s", args, p.stderr())
		}
	}
}
