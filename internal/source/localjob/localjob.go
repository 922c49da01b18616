// Package localjob runs a command on this host, and describes it as a job.
package localjob

import (
	"cmp"
	"io"
	"os"
	"os/exec"
	"os/user"
	"regexp"
	"strconv"
	"strings"
	"time"

	"jobledger/internal/api"
	"jobledger/internal/result"
	"jobledger/ledger"
	"jobledger/subjects"
)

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
		words[i] = arg
		if !bare.MatchString(arg) {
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

// Alive returns the record that shows the job still running: the answer to a
// probe, as a job of its own under probeJID.
func (j Job) Alive(probeJID string) api.Record {
	r := j.record(subjects.Return, j.host, map[string]any{
		"fun": result.Probe, "fun_args": []string{j.jid}, "tgt": j.host, "user": j.user,
		"return": map[string]string{"jid": j.jid}, "retcode": 0,
	})
	r.JID = probeJID
	return r
}

// Run runs the command, and returns its exit code with the record of its
// return. The error says that its output could not be passed on.
func (j Job) Run(stdin io.Reader, stdout, stderr io.Writer) (code int, _ api.Record, _ error) {
	cmd := exec.Command(j.argv[0], j.argv[1:]...)
	cmd.Env, cmd.Stdin = append(os.Environ(), "LEDGER_JID="+j.jid), stdin
	var p process
	code = p.run(cmd, stdout, stderr)
	return code, j.record(subjects.Return, j.host, struct {
		Fun       string   `json:"fun"`
		Args      []string `json:"fun_args"`
		Return    string   `json:"return"`
		Retcode   int      `json:"retcode"`
		Success   bool     `json:"success"`
		Truncated int      `json:"truncated,omitempty"`
	}{"cmd.run", []string{j.line}, p.output.String(), code, code == 0, p.dropped}), p.writeErr
}
