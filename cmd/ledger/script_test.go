package main

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/creack/pty"
	"github.com/mattn/go-runewidth"
	"github.com/rogpeppe/go-internal/testscript"

	lt "jobledger/internal/testing/ledgertest"
)

func scripts(setup func(*testscript.Env), names ...string) testscript.Params {
	for i, name := range names {
		names[i] = "testdata/script/" + name + ".txtar"
	}
	return testscript.Params{
		Files:               names,
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("LEDGER_DATA", filepath.Join(env.WorkDir, "data"))
			env.Setenv("REPO", lt.Must(filepath.Abs("../..")))
			env.Setenv("TZ", "UTC")
			env.Setenv("GOGC", os.Getenv("GOGC"))
			setup(env)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "terminal": inTerminal, "fits": fits, "history": writeHistory,
		},
	}
}

// behaviour names the scripts that hold for any ledger.
func behaviour() []string {
	return []string{"history", "import", "questions", "reports", "run", "standing", "text", "topology"}
}

func TestScripts(t *testing.T) {
	t.Parallel()
	testscript.Run(t, scripts(func(*testscript.Env) {}, append(behaviour(), "usage")...))
}

// The rest go without the race detector, which would make them take minutes.
func TestScriptsOfLargeFleets(t *testing.T) {
	lt.Slow(t)
	t.Parallel()
	testscript.Run(t, scripts(withPlainBuild(lt.Binary()), "fleet", "wide"))
}

func withPlainBuild(binary string) func(*testscript.Env) {
	return func(env *testscript.Env) { env.Setenv("PATH", filepath.Dir(binary)+":"+env.Getenv("PATH")) }
}

// Each script has a server of its own, in an account of its own on one cluster.
func TestScriptsOnACluster(t *testing.T) {
	t.Parallel()
	cluster, binary := lt.NewCluster(t, behaviour()...), lt.Binary()
	testscript.Run(t, scripts(func(env *testscript.Env) {
		withPlainBuild(binary)(env)
		h, account := home{T: t, dir: env.Getenv("LEDGER_DATA")}, strings.TrimPrefix(filepath.Base(env.WorkDir), "script-")
		p := h.command(binary, "serve", "--listen=off", "--nats", cluster.Servers[0].ClientURL(), "--nats-user", account, "--replicas=3", "--sync=2m").start()
		env.Defer(func() { h.stop(served{process: p}) })
		lt.Eventually(t, "the server", func() bool { return strings.Contains(p.stderr(), "msg=serving") })
	}, behaviour()...))
}

func number(text string) int { return lt.Must(strconv.Atoi(text)) }

// exits CODE ARGS... runs ledger, and expects that exit code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	if got := codeOf(ts.Exec("ledger", args[1:]...)); got != number(args[0]) {
		ts.Fatalf("exit code %d, want %s", got, args[0])
	}
}

// terminal COLUMNS ARGS... runs ledger in a real terminal, whose content becomes stdout.
func inTerminal(ts *testscript.TestScript, _ bool, args []string) {
	cmd := exec.Command("ledger", args[1:]...)
	for _, name := range []string{"LEDGER_DATA", "TZ", "NO_COLOR", "GORACE"} {
		cmd.Env = append(cmd.Env, name+"="+ts.Getenv(name))
	}
	tty := lt.Must(pty.StartWithSize(cmd, &pty.Winsize{Cols: uint16(number(args[0])), Rows: 50}))
	defer tty.Close()
	content, _ := io.ReadAll(tty) // ends in an error when the command has left
	_ = cmd.Wait()
	lt.Must(ts.Stdout().Write(bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n"))))
}

// fits FILE COLUMNS ROWS checks that text fits a screen.
func fits(ts *testscript.TestScript, _ bool, args []string) {
	lines := strings.Split(strings.TrimSpace(ts.ReadFile(args[0])), "\n")
	if len(lines) > number(args[2]) {
		ts.Fatalf("%d lines", len(lines))
	}
	for _, line := range lines {
		if runewidth.StringWidth(line) > number(args[1]) {
			ts.Fatalf("too wide: %s", line)
		}
	}
}

// writeHistory writes events.txt, with three highstates on 1,000 minions in
// which a few faults appear, and uptime.txt, a job with 5,000 different answers.
func writeHistory(ts *testscript.TestScript, _ bool, _ []string) {
	var out strings.Builder
	job := func(jid, fun string, day, size int, result func(i int, id string) string) {
		stamp := fmt.Sprintf(`"jid":%q,"fun":%q,"_stamp":"2026-01-0%dT12:00:00"`, jid, fun, day)
		var ids []string
		for i := range size {
			ids = append(ids, fmt.Sprintf(`"web%04d"`, i))
		}
		fmt.Fprintf(&out, "salt/job/%s/new\t{%s,\"tgt\":\"web*\",\"user\":\"alice\",\"minions\":[%s]}\n", jid, stamp, strings.Join(ids, ","))
		for i, id := range ids {
			if value := result(i, id[1:8]); value != "" {
				fmt.Fprintf(&out, "salt/job/%s/ret/%s\t{%s,\"return\":%s}\n", jid, id[1:8], stamp, value)
			}
		}
	}
	state := func(id, result, comment, changes string, i int) string {
		return fmt.Sprintf(`"test_|-%s_|-%[1]s_|-run":{"result":%[2]s,"comment":%[3]q,"changes":{%[4]s},"duration":%[5]d,"start_time":"09:24:00.%[5]d"}`,
			id, result, comment, changes, i)
	}
	for day := 1; day <= 3; day++ {
		job(fmt.Sprint("day", day), "state.apply", day, 1000, func(i int, id string) string {
			disk, app := state("disk", "true", "fine", "", i), state("app", "true", "fine", "", i)
			switch {
			case i >= 997 && day > 1:
				return ""
			case i < 40 && day > 1:
				disk, app = state("disk", "false", "no room on "+id, "", i), state("app", "false", "One or more requisite failed: disk", "", i)
			case i < 45 && day > 2:
				app = state("app", "false", "Command run", fmt.Sprintf(`"pid":%d,"stderr":"port in use"`, i), i)
			case i%100 == 50 && day > 2:
				app = state("app", "null", "would restart", "", i)
			case i%2 == 0:
				app = state("app", "true", "restarted", fmt.Sprintf(`"pid":%d`, i), i)
			}
			return "{" + disk + "," + app + "}"
		})
	}
	lt.Check(os.WriteFile(ts.MkAbs("events.txt"), []byte(out.String()), 0o600))
	out.Reset()
	job("uptime", "status.uptime", 4, 5000, func(i int, _ string) string { return fmt.Sprintf(`{"seconds":%d,"users":0}`, i) })
	lt.Check(os.WriteFile(ts.MkAbs("uptime.txt"), []byte(out.String()), 0o600))
}
