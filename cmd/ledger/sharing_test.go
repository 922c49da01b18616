package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"jobledger/internal/api"
	lt "jobledger/internal/testing/ledgertest"
)

func (h home) owned() bool {
	_, err := os.Stat(filepath.Join(h.dir, "ledger.sock"))
	return err == nil
}

func (h home) feed(lines ...string) {
	p := h.command("ledger", "import", "-")
	p.Stdin = strings.NewReader(strings.Join(lines, "\n"))
	h.finish(p.start(), 0)
}

func TestManyCommandsAtOnce(t *testing.T) {
	// The socket's path is longer than a socket address can hold.
	h := home{T: t, dir: filepath.Join(t.TempDir(), strings.Repeat("long", 30))}
	var runs, draws []*process
	for i := range 8 {
		runs, draws = append(runs, h.start("run", "echo", fmt.Sprint(i))), append(draws, h.start("jid", "--count", "50"))
	}
	var jids []string
	for i := range runs {
		if got := h.finish(runs[i], 0); got != fmt.Sprintln(i) {
			t.Errorf("run %d printed %q", i, got)
		}
		jids = append(jids, strings.Fields(h.finish(draws[i], 0))...)
	}
	for _, j := range parse[[]api.Summary](h.run("job", "list", "--json")) {
		jids = append(jids, j.JID)
		if j.Status != "ok" {
			t.Errorf("%+v", j)
		}
	}
	slices.Sort(jids)
	if len(slices.Compact(jids)) != 8*50+8 {
		t.Error("a job or a JID is missing")
	}
}

func TestALongRunBlocksNobody(t *testing.T) {
	h := newHome(t)
	long := h.command("ledger", "run", "sh", "-c", `echo "$LEDGER_JID"; cat; exit 7`)
	input := lt.Must(long.StdinPipe())
	long.start()
	lt.Eventually(t, "the command", func() bool { return long.stdout() != "" })
	id := strings.TrimSpace(long.stdout())
	if j := parse[api.Job](h.run("job", "show", id, "--json")); j.Status != "running" {
		t.Errorf("%+v", j)
	}

	// Not even while it is suspended.
	lt.Eventually(t, "it to let go", func() bool { return !h.owned() })
	waiter := h.start("job", "wait", id, "--json")
	lt.Eventually(t, "the waiter to take over", h.owned)
	lt.Check(long.Process.Signal(syscall.SIGSTOP))
	s := h.serve()
	h.run("run", "true")
	lt.Check(long.Process.Signal(syscall.SIGCONT))

	h.stop(s)
	lt.Must(io.WriteString(input, "more"))
	lt.Check(input.Close())
	h.finish(long, 7)
	for _, m := range parse[api.Job](h.finish(waiter, 1)).Minions {
		if m.Value.String() != `"`+id+`\nmore"` || m.Retcode.String() != "7" {
			t.Errorf("%s, retcode %s", m.Value, m.Retcode)
		}
	}
}

func TestClientsOutliveTheOwner(t *testing.T) {
	h := newHome(t)
	h.feed(`salt/job/J/new {"minions": ["a", "b"]}`, `salt/job/J/ret/a {"return": 1}`)
	owner := h.start("job", "wait", "J")
	lt.Eventually(t, "an owner", h.owned)
	waiters := []*process{h.start("job", "wait", "J", "--json"), h.start("job", "wait", "J", "--json")}
	h.run("jid")
	lt.Check(owner.Process.Kill())
	h.finish(owner, -1)
	h.feed(`salt/job/J/ret/b {"return": 2}`)
	for _, p := range waiters {
		if j := parse[api.Job](h.finish(p, 0)); j.Counts["ok"] != 2 {
			t.Errorf("%+v", j)
		}
	}
}

func TestSignalsReachTheCommandAndAreRecorded(t *testing.T) {
	h := newHome(t)
	p := h.start("run", "sh", "-c", `echo "$LEDGER_JID"; exec sleep 100`)
	lt.Eventually(t, "the command", func() bool { return p.stdout() != "" })
	lt.Check(p.Process.Signal(syscall.SIGTERM))
	if shown := h.run("job", "show", strings.TrimSpace(h.finish(p, 143))); !strings.Contains(shown, "failed (retcode 143)") {
		t.Error(shown)
	}
}

func TestCtrlZGivesUpTheDirectory(t *testing.T) {
	h := newHome(t)
	h.feed(`salt/job/J/new {"minions": ["a"]}`)
	waiter := h.start("job", "wait", "J")
	lt.Eventually(t, "an owner", h.owned)
	lt.Check(waiter.Process.Signal(syscall.SIGTSTP))
	lt.Must(syscall.Wait4(waiter.Process.Pid, nil, syscall.WUNTRACED, nil))
	h.feed(`salt/job/J/ret/a {"return": 1}`)
	lt.Check(waiter.Process.Signal(syscall.SIGCONT))
	h.finish(waiter, 0)
}

func TestCtrlCEndsAShellLoop(t *testing.T) {
	h := newHome(t)
	loop := h.command("bash", "-c", `for i in 1 2; do ledger run -- sh -c 'echo started; exec sleep 20'; done`)
	loop.Stdout, loop.Stderr = nil, nil
	tty := lt.Must(pty.Start(loop.Cmd))
	defer tty.Close()
	lt.Must(bufio.NewReader(tty).ReadString('\n'))
	lt.Must(tty.WriteString("\x03"))
	h.finish(loop, -1)
	if jobs := parse[[]api.Summary](h.run("job", "list", "--json")); len(jobs) != 1 || jobs[0].Status != "failed" {
		t.Errorf("%+v", jobs)
	}
}
