package guides

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	lt "jobledger/internal/testing/ledgertest"
)

var (
	dist    = flag.String("dist", "", "directory that `make dist` has filled")
	salt    = flag.String("salt", "", "virtualenv with Salt")
	ansible = flag.String("ansible", "", "virtualenv with Ansible")
	nats    = flag.String("nats", "", "nats-server")
)

const (
	checkout = "../../.."
	// patience is for one command, or for all attempts at one.
	patience = 4 * time.Minute
)

// A host is a container with its own systemd, which cannot see the checkout. Its only network is loopback.
type host struct {
	*testing.T
	name, init string
}

func output(program string, args ...string) string {
	return strings.TrimSpace(string(lt.Must(exec.Command(program, args...).Output())))
}

// newHost shares the loopback of a neighbour, if it has one.
func newHost(t *testing.T, name string, neighbour *host, flags ...string) *host {
	if os.Geteuid() != 0 || *dist == "" {
		t.Fatal("run these tests as root, with: make test-guides")
	}
	flags = append(flags, "--machine", name, "--tmpfs", lt.Must(filepath.Abs(checkout)), "--bind-ro", *dist+":/mnt/dist",
		"--bind-ro", *nats+":/usr/local/bin/nats-server", "--bind-ro", lt.Must(filepath.Abs("testdata"))+":/mnt/testdata")
	log := lt.Must(os.Create(filepath.Join(t.TempDir(), "boot.log")))
	boot := exec.Command("testdata/boot", append([]string{t.TempDir(), *salt}, flags...)...)
	boot.Stdout, boot.Stderr = log, log
	if neighbour == nil {
		boot.Args = append(boot.Args, "--private-network")
	} else {
		network := lt.Must(os.Open("/proc/" + neighbour.init + "/ns/net"))
		defer network.Close()
		boot.Args, boot.ExtraFiles = append(boot.Args, "--network-namespace-path=/proc/self/fd/3"), []*os.File{network}
	}
	life := lt.Must(boot.StdinPipe())
	lt.Check(boot.Start())
	h := &host{T: t, name: name}
	t.Cleanup(func() {
		if t.Failed() {
			journal, _ := h.try("journalctl --no-pager --lines 30 -u ledger -u nats -u salt-master", false)
			t.Logf("%s:\n%s%s", name, lt.Must(os.ReadFile(log.Name())), journal)
		}
		lt.Check(cmp.Or(life.Close(), boot.Wait(), log.Close()))
	})
	lt.Eventually(t, "the host's systemd", func() bool {
		h.init = descendant(fmt.Sprint(boot.Process.Pid), "systemd")
		_, err := h.try("systemctl is-active sysinit.target", false)
		return err == nil
	})
	h.run(`printf '127.0.0.1 localhost salt\n127.0.0.11 n1\n127.0.0.12 n2\n127.0.0.13 n3\n' > /etc/hosts
		cp /mnt/dist/* .`)
	return h
}

// withSource returns the flags that give a host the repository as $REPO, and Go with this machine's caches.
func withSource(t *testing.T) (flags []string) {
	repo := t.TempDir()
	output("git", "clone", "--quiet", "--bare", "--no-hardlinks", checkout, repo)
	for dir := range strings.Lines(output("go", "env", "GOCACHE", "GOMODCACHE", "GOROOT")) {
		flags = append(flags, "--bind", strings.TrimSpace(dir))
	}
	return append(flags, "--bind-ro", repo+":/mnt/jobledger.git")
}

func descendant(pid, name string) string {
	if comm, _ := os.ReadFile("/proc/" + pid + "/comm"); string(comm) == name+"\n" { // it may have ended
		return pid
	}
	children, _ := os.ReadFile("/proc/" + pid + "/task/" + pid + "/children")
	for child := range strings.FieldsSeq(string(children)) {
		if found := descendant(child, name); found != "" {
			return found
		}
	}
	return ""
}

// shell carries a reader's directory and variables from one command to the next.
const shell = `cd /root/downloads; . /run/shell 2>/dev/null
trap '{ declare -p PWD $(compgen -v | grep "^[a-z]"); echo "cd \$PWD"; } > /run/shell' EXIT
set -eo pipefail
`

// try runs a script as root. If it is online, it has the machine's network and settings, to download packages.
func (h *host) try(script string, online bool) (string, error) {
	if h.init == "" {
		return "", os.ErrProcessDone
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	path := "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
	enter, env := []string{"--target", h.init, "--mount", "--uts", "--ipc", "--pid"}, []string{"HOME=/root", path}
	if online {
		env = append(os.Environ(), path+":"+output("go", "env", "GOROOT")+"/bin", "TMPDIR=/tmp", "CGO_ENABLED=0", "REPO=file:///mnt/jobledger.git")
	} else {
		enter = append(enter, "--net")
	}
	cmd := exec.CommandContext(ctx, "nsenter", append(enter, "bash", "-c", shell+script)...)
	cmd.Env = slices.Concat(env, []string{"TZ=UTC", "LANG=C.UTF-8", "DEBIAN_FRONTEND=noninteractive", "PIP_DISABLE_PIP_VERSION_CHECK=1"})
	cmd.WaitDelay = time.Second
	began := time.Now()
	out, err := cmd.CombinedOutput()
	if took := time.Since(began); took > 10*time.Second {
		h.Logf("%.0f s for: %.60q", took.Seconds(), script)
	}
	return string(out), err
}

func (h *host) run(script string) string {
	h.Helper()
	out, err := h.try(script, false)
	if err != nil {
		h.Fatalf("on %s: %s\n%s%v", h.name, script, out, err)
	}
	return out
}

func (h *host) installPackage() { h.run("apt-get install -y ./jobledger_*.deb") }

func (h *host) startSalt() {
	h.run("/mnt/testdata/fleet")
	h.awaitMinions()
}

func (h *host) awaitMinions() {
	h.Helper()
	h.expect("salt '*' test.ping --out txt | sort", "web01: True web02: True", manner{retry: true})
}
