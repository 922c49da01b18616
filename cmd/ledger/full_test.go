//go:build linux

package main

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	lt "jobledger/internal/testing/ledgertest"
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

func TestADiskThatRefusesWritesIsNamedEverywhere(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	s := h.awaitServer(h.command("sh", "-c", "ulimit -S -f 600; exec ledger serve --listen 127.0.0.1:0 --nats-listen 127.0.0.1:0").start())
	h.run("run", "echo", "kept")
	const cause = "the disk refuses writes .*file too large.*ulimit -f"
	// The first stays in the stream, and the second goes to the object store.
	for _, size := range []string{"700000", "3000000"} {
		got := h.through(s.token, 5, s.url, "run", "head", "-c", size, "/dev/urandom")
		h.matches("the error", got, cause)
		if strings.Contains(got, "majority") {
			t.Errorf("the error blames a cluster: %s", got)
		}
		h.matches("a read", h.run("job", "list"), "echo kept")
	}
	h.matches("the status", h.run("status"), "Disk +"+cause)
	h.matches("readiness", s.get("/readyz"), "^503 .*"+cause)
	for _, series := range []string{
		"log_available 0", "disk_full 1", `disk_refusing{cause="file_too_large"} 1`, `disk_refusing{cause="no_space"} 0`, `appends_refused_total{reason="full"} 2`,
	} {
		h.matches("the metrics", s.get("/metrics"), "\nledger_"+series+"\n")
	}

	// A load balancer sends nothing to a server that is not ready, so no write may be needed to recover.
	var limit unix.Rlimit
	lt.Check(unix.Getrlimit(unix.RLIMIT_FSIZE, &limit))
	lt.Check(unix.Prlimit(s.Process.Pid, unix.RLIMIT_FSIZE, &limit, nil))
	lt.Eventually(t, "readiness", func() bool { return strings.HasPrefix(s.get("/readyz"), "200") })
	h.matches("the metrics", s.get("/metrics"), "(?s)\nledger_disk_full 0.*\nledger_log_available 1")
	h.run("run", "head", "-c", "700000", "/dev/urandom")
	h.run("replay", "--verify")
}

func TestALedgerWithoutRoomIsNotReady(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	s := h.serve("--min-free", "1000PiB")
	h.matches("readiness", s.get("/readyz"), "^503 .*make room")
	h.matches("the metrics", s.get("/metrics"), `(?s)\nledger_disk_refusing{cause="no_space"} 1.*\nledger_log_available 0`)
}
