package main

import (
	"io"
	"strings"
	"syscall"
	"testing"
	"time"

	"jobledger/internal/api"
	lt "jobledger/internal/testing/ledgertest"
)

func TestSilenceCountsFromReadiness(t *testing.T) {
	h := newHome(t)
	h.feed(`salt/job/J/new {"minions": ["a", "b"]}`, `salt/job/J/ret/a {"return": 1}`)
	// By the log alone, the minion is overdue before the server starts.
	recorded := parse[api.Event](h.run("replay", "--json", "--minion", "a")).Recorded.Parse()
	lt.Eventually(t, "the outage to outlast the silence", func() bool { return time.Since(recorded) > 2*time.Second })
	started := time.Now()
	h.serve("--silence", "2s")

	j := parse[api.Job](h.finish(h.start("job", "wait", "J", "--json"), 4))
	declared := parse[api.Event](strings.Split(h.run("replay", "--json"), "\n")[2])
	if j.Status != "incomplete" || declared.Subject != "job.J.missing" || declared.Time.Parse().Sub(started) < 2*time.Second {
		t.Errorf("%s, %s after the start: %+v", j.Status, declared.Time.Parse().Sub(started), declared)
	}
	h.feed(`salt/job/J/ret/b {"return": 2}`)
	if b := parse[api.Job](h.run("job", "wait", "J", "--json")).Minions["b"]; b.Verdict != "ok" || !b.Late {
		t.Errorf("%+v", b)
	}
}

func TestASuspendedServerBlamesNobody(t *testing.T) {
	h := newHome(t)
	s := h.serve("--silence", "3s")
	h.feed(`salt/job/J/new {"minions": ["a"]}`)
	lt.Check(s.Process.Signal(syscall.SIGSTOP))
	stopped := time.Now()
	lt.Eventually(t, "the outage to outlast the silence", func() bool { return time.Since(stopped) > 3*time.Second })
	resumed := time.Now()
	lt.Check(s.Process.Signal(syscall.SIGCONT))
	h.finish(h.start("job", "wait", "J"), 4)
	if declared := parse[api.Event](strings.Split(h.run("replay", "--json"), "\n")[1]).Time.Parse(); declared.Sub(resumed) < 3*time.Second {
		t.Errorf("declared missing %s after the server came back", declared.Sub(resumed))
	}
}

func TestALongRunShowsThatItLives(t *testing.T) {
	defer func(usual time.Duration) { aliveEvery = usual }(aliveEvery)
	aliveEvery = 50 * time.Millisecond
	h := newHome(t)
	h.serve()
	input, finish := io.Pipe()
	code := make(chan int)
	go func() {
		code <- execute(t.Context(), []string{"--data", h.dir, "run", "cat"}, input, io.Discard, io.Discard)
	}()
	lt.Eventually(t, "a sign of life", func() bool {
		p := h.start("job", "show", "last")
		return p.Wait() == nil && strings.Contains(p.stdout(), "pending (no return yet; still running at")
	})
	lt.Check(finish.Close())
	if <-code != 0 {
		t.Error("it failed")
	}
}

func TestWatchResumesWithoutAGap(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	h.feed(`salt/job/before/new {}`)
	s := h.serve()
	watcher := h.start("job", "watch")
	lt.Eventually(t, "the watch", func() bool { return watcher.stderr() != "" })

	// It sleeps through a restart before it has seen anything, and then through a crash.
	for i, end := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		lt.Check(watcher.Process.Signal(syscall.SIGSTOP))
		lt.Check(s.Process.Signal(end))
		_ = s.Wait()
		jid := []string{"first", "second"}[i]
		h.feed(`salt/job/`+jid+`/new {"fun": "f", "minions": ["a"]}`, `salt/job/`+jid+`/ret/a {"retcode": 3}`)
		s = h.serve()
		lt.Check(watcher.Process.Signal(syscall.SIGCONT))
		lt.Eventually(t, "the events", func() bool { return strings.Count(watcher.stdout(), jid) >= 2 })
	}
	lt.Check(watcher.Process.Signal(syscall.SIGINT))
	var got []string
	for line := range strings.Lines(h.finish(watcher, 0)) {
		got = append(got, strings.Join(strings.Fields(line)[2:], " "))
	}
	if want := "first publish f|first failed a: retcode 3|second publish f|second failed a: retcode 3"; strings.Join(got, "|") != want {
		t.Errorf("got %q", got)
	}
}
