package result_test

import (
	"strings"
	"testing"

	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/result"
)

// messageOf returns the cause of a state that failed on web01.example.com.
func messageOf(t *testing.T, comment any, changes map[string]any) string {
	state := map[string]any{"result": false, "comment": comment, "changes": changes}
	value, err := msgpack.Marshal(map[string]any{"cmd_|-x_|-x_|-run": state})
	if err != nil {
		t.Fatal(err)
	}
	return result.Generalize(result.DecodeRun(value, false)[0].Message(), "web01.example.com")
}

func TestTheLineThatSaysWhy(t *testing.T) {
	t.Parallel()
	noise := strings.Repeat("compiling a file\n", 100_000)
	for _, c := range []struct{ stdout, stderr, want string }{
		{noise, "cc: No space left on device\nmake: *** [all] Error 1\n", "cc: No space left on device; make: *** [all] Error 1"},
		{"", "Traceback (most recent call last):\n  File \"a.py\", line 1\nKeyError: 'db'\n", "KeyError: 'db'"},
		{"", "WARNING: apt has no stable CLI\n\x1b[31mE: Unable to locate package x\x1b[0m\n", "E: Unable to locate package x"},
		{noise + "FATAL: role is missing\n" + noise[:1000], "", "FATAL: role is missing"},
		{"", noise + "the disk is read-only\n", "compiling a file; the disk is read-only"},
		{"", "", "the command exited with 1 and printed no error"},
	} {
		got := messageOf(t, `Command "x" run`, map[string]any{"pid": 7, "retcode": 1, "stdout": c.stdout, "stderr": c.stderr})
		if got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
	if got := messageOf(t, map[string]any{"error": []string{"over quota"}}, nil); got != "error: over quota" {
		t.Errorf("a map gives %q", got)
	}
}

func TestWhatDiffersBetweenRunsIsReplaced(t *testing.T) {
	t.Parallel()
	for message, want := range map[string]string{
		"2026/03/01 10:00:01 [emerg] 812#812: bind() to 10.0.0.7:80 failed": "<time> [emerg] <pid> bind() to <address>:80 failed",
		"Mar 01 10:00:01 web01 app[4711]: lock is held by process 99":       "<time> <host> app[<pid>]: lock is held by process <pid>",
		"/tmp/__salt.tmp.ab12cd34 on web01.example.com: no room":            "/tmp/<tmp> on <minion>: no room",
		"read tcp 10.0.0.7:51234: timed out after 30.2s":                    "read tcp <address>:<port>: timed out after <duration>",
		"container 3f4e5d6c7b8a9f00 is gone":                                "container <id> is gone",
		// One fix would not end failures that differ in these.
		"nginx 1.22.1 exited with 127 at line 14 on port 8080": "nginx 1.22.1 exited with 127 at line 14 on port 8080",
		"web011 is not web01x":                                 "web011 is not web01x",
	} {
		if got := messageOf(t, message, nil); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestWhichFailuresShareACause(t *testing.T) {
	t.Parallel()
	const meter = "  %% Total    %% Received\n   Dload  Upload   Total\n\r  0     0    0     0    0     0      0      0 --:--:--  %s --:--:--     0curl: (6) Could not resolve host"
	steps := strings.Repeat("one more step is done\n", 5000)
	for _, c := range []struct {
		stderr, stdout, one, other string
		same                       bool
	}{
		{"Some packages could not be installed.\n app : Depends: %s\nE: Unable to correct problems", "", "libssl1.1", "python2", false},
		{"dpkg: error processing archive a.deb (--unpack):\n %s\nE: Sub-process returned an error code (1)", "", "it is in app-old too", "it is no archive", false},
		{"Error:\n Problem: cannot install the best candidate\n  - nothing provides %s", "", "libfoo", "python2", false},
		{"%s\nfatal: Could not read from remote repository.", "", "No route to host", "Connection closed by peer", false},
		{"%s\nError: deployment failed, see above", "", "Port 80 is taken", "The certificate is too old", false},
		{"make: *** [Makefile:3: all] Error 1", "ERROR: %s", "disk full", "bad password", false},
		{"tar: /tmp/%s: Cannot open", "", "app-1.2.tgz", "GeoIP.tgz", false},
		{"ERROR: upstream returned status [%s]", "", "401", "503", false},
		{"%s", "", "no such log level INFO", "DEBUG must be off", false},
		{steps + "ERROR: %s\n" + steps, "", "disk full", "bad password", false},
		{"kill: (%s) - No such process", "", "4312", "987", true},
		{`{"level":"error","pid":%s}`, "", "4312", "871", true},
		{"timed out after %s", "", "1m30.5s", "58s", true},
		{meter, "", "0:00:04", "0:00:09", true},
		{"cannot create /srv/app/.conf.%s", "", "aB3xYz", "qwEr7y", true},
		{"cannot read /tmp/apt-dpkg-install-%s/a.deb", "", "Ab3dEf", "zzQq1w", true},
		{"ERROR: lock wait on connection id %s", "", "12345", "992", true},
	} {
		cause := func(part string) string {
			fill := strings.NewReplacer("%%", "%", "%s", part).Replace
			return messageOf(t, `Command "x" run`, map[string]any{"retcode": 1, "stdout": fill(c.stdout), "stderr": fill(c.stderr)})
		}
		if one, other := cause(c.one), cause(c.other); (one == other) != c.same || strings.Contains(one, "Total") {
			t.Errorf("%q and %q", one, other)
		}
	}
	if got := messageOf(t, []string{"a failed; line 3\n\n---\n{{ x }}\n---", "b failed"}, nil); got != "a failed; line 3; b failed" {
		t.Errorf("two errors of templates give %q", got)
	}
}
