// Package localjob runs a command on this host, and describes it as a job.
package localjob

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"os/user"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/term"

	"jobledger/internal/api"
	"jobledger/ledger"
	"jobledger/subjects"
)

// maxOutput is how much of a command's output is recorded. All is passed on.
const maxOutput = ledger.MaxData - 4<<20

// A Job is one run of a command, recorded as Salt's cmd.run with this host as
// its only minion.
type Job struct {
	jid, host, user, line string
	argv                  []string
}

// New returns the job of running argv under jid.
func New(jid string, argv []string) Job {
	host, _ := os.Hostname()
	j := Job{jid: jid, host: cmp.Or(host, "localhost"), user: strconv.Itoa(os.Getuid()), line: quote(argv), argv: argv}
	if u, err := user.Current(); err == nil {
		j.user = u.Username
	}
	return j
}

var bare = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// quote returns a line that a shell would split into argv.
func quote(argv []string) string {
	words := make([]string, len(argv))
	for i, arg := range argv {
		if words[i] = arg; !bare.MatchString(arg) {
			words[i] = "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

// Publish returns the record to store before the command starts.
func (j Job) Publish() api.Record {
	return j.record(subjects.Publish, "", ledger.Call{
		Fun: "cmd.run", Args: []any{j.line}, Target: j.host, TargetType: "glob", User: j.user, Minions: []string{j.host},
	})
}

func (j Job) record(kind subjects.Kind, minion string, data any) api.Record {
	value, _ := ledger.ValueOf(data) // strings and numbers always encode
	return api.Record{Kind: kind, JID: j.jid, Minion: minion, Occurred: api.TimeOf(time.Now()), Origin: "run:" + j.host, Data: value}
}

// Run runs the command, and returns its exit code as a shell would, with the
// record of its return.
func (j Job) Run(stdin io.Reader, stdout, stderr io.Writer) (code int, _ api.Record) {
	var output capture
	cmd := exec.Command(j.argv[0], j.argv[1:]...)
	cmd.Env = append(os.Environ(), "LEDGER_JID="+j.jid)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, io.MultiWriter(&output, stdout), io.MultiWriter(&output, stderr)

	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGHUP)
	defer signal.Stop(signals)
	if err := cmd.Start(); err != nil {
		_, _ = fmt.Fprintf(cmd.Stderr, "ledger: %v\n", err)
		if code = 126; errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
			code = 127
		}
	} else {
		code = wait(cmd, signals)
	}

	return code, j.record(subjects.Return, j.host, struct {
		Fun       string   `json:"fun"`
		Args      []string `json:"fun_args"`
		Return    string   `json:"return"`
		Retcode   int      `json:"retcode"`
		Success   bool     `json:"success"`
		Truncated int      `json:"truncated,omitempty"`
	}{"cmd.run", []string{j.line}, output.text.String(), code, code == 0, output.dropped})
}

// wait passes signals on to the command until it ends. Like a pipeline, it has
// ended when its output has.
func wait(cmd *exec.Cmd, signals <-chan os.Signal) int {
	ended := make(chan struct{})
	go func() {
		_ = cmd.Wait() // its state says more than its error
		close(ended)
	}()
	for {
		select {
		case sig := <-signals:
			// A terminal has sent its own signals to the command already.
			if typed := sig == syscall.SIGINT || sig == syscall.SIGQUIT; !typed || !term.IsTerminal(int(os.Stdin.Fd())) {
				_ = cmd.Process.Signal(sig) // it may have just ended
			}
		case <-ended:
			status := cmd.ProcessState.Sys().(syscall.WaitStatus)
			if status.Signaled() {
				return 128 + int(status.Signal())
			}
			return status.ExitStatus()
		}
	}
}

// capture keeps the start of both output streams, in the order they arrived.
type capture struct {
	mu      sync.Mutex
	text    strings.Builder
	dropped int
}

func (c *capture) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	kept := min(len(p), maxOutput-c.text.Len())
	c.text.Write(p[:kept])
	c.dropped += len(p) - kept
	return len(p), nil
}
