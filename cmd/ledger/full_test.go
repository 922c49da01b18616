//go:build linux

package main

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	lt "jobledger/internal/ledgertest"
)

func inOwnMounts(cmd *exec.Cmd) *exec.Cmd {
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}, GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	return cmd
}

func TestAFullDiskRefusesWritesKeepsReadingAndRecovers(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	lt.Check(os.Mkdir(h.dir, 0o700))
	mount := "mount -t tmpfs -o size=32m,mode=700 tmpfs " + h.dir
	if err := inOwnMounts(exec.Command("sh", "-c", mount)).Run(); err != nil {
		t.Skipf("this system lets no test mount a small disk: %v", err)
	}
	s := h.command("sh", "-c", mount+" && exec ledger serve --listen off")
	inOwnMounts(s.Cmd)
	disk := fmt.Sprintf("/proc/%d/root%s", s.start().Process.Pid, h.dir)
	lt.Eventually(t, "the server", func() bool { return strings.Contains(s.stderr(), "serving") })
	socket := "unix://" + disk + "/ledger.sock"
	h.through("", 0, socket, "run", "echo", "kept")

	if os.WriteFile(disk+"/filler", make([]byte, 32<<20), 0o600) == nil {
		t.Fatal("the disk is not full")
	}
	for _, write := range [][]string{{"run", "true"}, {"import", "../../docs/examples/events.txt"}, {"topology", "apply", "../../docs/examples/fleet.yaml"}} {
		if got := h.through("", 5, socket, write...); !strings.Contains(got, "make room") {
			t.Errorf("%s: %s", write, got)
		}
	}
	// An operator's archive asks no guard, so it meets the disk itself.
	h.through("", 5, socket, "archive")
	lt.Eventually(t, "reads", func() bool {
		p := h.start("--server", socket, "job", "show", "last")
		return p.Wait() == nil && strings.Contains(p.stdout(), "kept")
	})

	lt.Check(os.Remove(disk + "/filler"))
	lt.Eventually(t, "writes", func() bool { return h.start("--server", socket, "run", "true").Wait() == nil })
	h.through("", 0, socket, "archive")
	h.through("", 0, socket, "replay", "--verify")
}

func TestAWriteThatFailsOnDiskLosesNothingAndStopsNothing(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	h.run("run", "echo", "kept")
	s := h.command("sh", "-c", "ulimit -f 200; exec ledger serve --listen off").start()
	lt.Eventually(t, "the server", h.owned)
	failing := h.command("ledger", "--server", "unix://"+h.dir+"/ledger.sock", "run", "head", "-c", "500000", "/dev/urandom").start()
	lt.Eventually(t, "a new start", func() bool { return strings.Contains(s.stderr(), "starts again") })
	_ = failing.Process.Kill() // it may have given up
	lt.Eventually(t, "a write", func() bool { return h.start("run", "true").Wait() == nil })
	if got := h.run("job", "list", "--status", "ok"); !strings.Contains(got, "echo kept") {
		t.Error(got)
	}
}
