package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rogpeppe/go-internal/testscript"

	lt "jobledger/internal/testing/ledgertest"
)

// TestMain puts this binary on the PATH under each of these names, so that the
// tests run real processes.
func TestMain(m *testing.M) {
	lt.Check(os.Setenv("GORACE", os.Getenv("GORACE")+" atexit_sleep_ms=0 halt_on_error=1"))
	lt.Check(os.Setenv("GOGC", "100")) // a server then has no ballast, which the race detector would spend a third of a second on
	for _, name := range []string{"LEDGER_DATA", "LEDGER_SERVER", "LEDGER_TOKEN"} {
		if strings.HasSuffix(os.Args[0], ".test") {
			lt.Check(os.Unsetenv(name))
		}
	}
	testscript.Main(m, map[string]func(){"ledger": main, "draw-jids": drawJIDs, "flood": flood})
}

func codeOf(err error) int {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	}
	lt.Check(err)
	return 0
}

// A home is a data directory, and the way to run commands on it.
type home struct {
	*testing.T
	dir string
	// env holds more variables, with spaces between them.
	env string
}

func newHome(t *testing.T) home {
	lt.Slow(t) // of the tests with real processes, only the scripts are quick
	return home{T: t, dir: filepath.Join(t.TempDir(), "data")}
}

// A process writes its output to files, which a test may read while it runs.
type process struct {
	*exec.Cmd
	out, err string
}

func (h home) command(program string, args ...string) *process {
	logs := h.TempDir()
	p := &process{Cmd: exec.CommandContext(h.Context(), program, args...), out: filepath.Join(logs, "out"), err: filepath.Join(logs, "err")}
	p.Env = append(append(os.Environ(), "LEDGER_DATA="+h.dir), strings.Fields(h.env)...)
	stdout, stderr := lt.Must(os.Create(p.out)), lt.Must(os.Create(p.err))
	p.Stdout, p.Stderr = stdout, stderr
	h.Cleanup(func() { _, _, _ = p.Wait(), stdout.Close(), stderr.Close() })
	return p
}

func (p *process) start() *process {
	lt.Check(p.Start())
	return p
}

func (h home) start(args ...string) *process { return h.command("ledger", args...).start() }

func (p *process) stdout() string { return string(lt.Must(os.ReadFile(p.out))) }
func (p *process) stderr() string { return string(lt.Must(os.ReadFile(p.err))) }

// finish waits for p, expects an exit code, and returns its output.
func (h home) finish(p *process, code int) string {
	h.Helper()
	if got := codeOf(p.Wait()); got != code {
		h.Errorf("%q exited with %d, want %d: %s", p.Args, got, code, p.stderr())
	}
	return p.stdout()
}

func (h home) run(args ...string) string {
	h.Helper()
	return h.finish(h.start(args...), 0)
}

// A served ledger listens on ports of its own.
type served struct {
	*process
	url, nats, token string
}

func (h home) serve(flags ...string) served {
	has := func(name string) bool {
		return slices.ContainsFunc(flags, func(flag string) bool { return flag == name || strings.HasPrefix(flag, name+"=") })
	}
	if !has("--nats") {
		flags = append(flags, "--nats-listen", "127.0.0.1:0")
	} else if !has("--nats-monitor") && !has("--sync") { // most tests' NATS does not sync, for speed
		flags = append(flags, "--sync=2m")
	}
	return h.awaitServer(h.start(append([]string{"serve", "--listen", "127.0.0.1:0"}, flags...)...))
}

var servingOrFailed = regexp.MustCompile(`(?m)url=(\S+).* nats=(\S+)\n|^ledger: .*\n`)

func (h home) awaitServer(p *process) served {
	var found []string
	lt.Eventually(h, "the server", func() bool {
		found = servingOrFailed.FindStringSubmatch(p.stderr())
		return found != nil
	})
	if found[1] == "" {
		h.Fatal(found[0])
	}
	return served{p, found[1], found[2], string(bytes.TrimSpace(lt.Must(os.ReadFile(filepath.Join(h.dir, "admin.token")))))}
}

// get returns the status and the body of an answer.
func (s served) get(path string) string {
	r := lt.Must(http.NewRequest(http.MethodGet, s.url+path, nil))
	r.Header.Set("Authorization", "Bearer "+s.token)
	resp, err := http.DefaultClient.Do(r)
	lt.Check(err)
	defer resp.Body.Close()
	return resp.Status + " " + string(lt.Must(io.ReadAll(resp.Body)))
}

func (h home) stop(s served) {
	lt.Check(s.Process.Signal(syscall.SIGTERM))
	h.finish(s.process, 0)
}

func connectNATS(ctx context.Context, url, token string) jetstream.JetStream {
	conn := lt.Must(nats.Connect(url, nats.Token(token)))
	context.AfterFunc(ctx, conn.Close)
	return lt.Must(jetstream.New(conn))
}

func parse[T any](text string) (doc T) {
	lt.Check(json.Unmarshal([]byte(text), &doc))
	return doc
}
