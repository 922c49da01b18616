package main

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	lt "jobledger/internal/testing/ledgertest"
)

// Row 26: https://github.com/saltstack/salt/pull/21263
func TestTheDirectoryKeepsItsRedactionRules(t *testing.T) {
	t.Parallel()
	h, events := newHome(t), filepath.Join(t.TempDir(), "events")
	stores := func(jid string) bool {
		lt.Check(os.WriteFile(events, []byte(strings.ReplaceAll(`
salt/job/J1/new	{"fun": "myapp.activate", "arg": ["hunter2"]}
salt/job/J2/ret/m	{"fun": "myapp.dump_settings", "return": {"db": "hunter2"}}
salt/job/J3/ret/m	{"fun": "cmd.run", "fun_args": ["x card_pin=hunter2"], "return": "done"}`, "J", jid)), 0o600))
		h.run("import", events)
		return strings.Contains(h.run("replay", "--json"), "hunter2")
	}
	s := h.serve("--config", "../../docs/examples/ledger.yaml")
	if stores("served") {
		t.Error("the server stored a secret")
	}
	h.stop(s)
	if stores("alone") {
		t.Error("a command without a server stored a secret")
	}
	s = h.serve()
	if stores("unconfigured") {
		t.Error("a server without --config stored a secret")
	}
	h.stop(s)
	h.finish(h.start("serve", "--config", events), 2)
	s = h.serve("--config", os.DevNull)
	if stores("replaced") || !strings.Contains(s.stderr(), "redact: {}") {
		t.Error("a configuration without the section dropped the rules, or did not say how to")
	}
	h.stop(s)
	s = h.serve("--config", file(t, "redact: {}"))
	if !stores("cleared") {
		t.Error("an empty section left the rules in force")
	}
	h.stop(s)

	lt.Check(os.WriteFile(filepath.Join(h.dir, "redaction.yaml"), []byte("redact: {resu"), 0o600))
	p := h.start("import", events)
	_ = p.Wait()
	if p.ProcessState.Success() || !strings.Contains(p.stderr(), "serve --config") {
		t.Errorf("with damaged rules: %s", p.stderr())
	}
}

// holding returns the files under some directories that have a text.
func holding(text string, dirs ...string) (paths []string) {
	for _, dir := range dirs {
		walk(dir, func(path string, content []byte) {
			if bytes.Contains(content, []byte(text)) {
				paths = append(paths, path)
			}
		})
	}
	return paths
}

func (h home) redact(value string, code int, flags ...string) string {
	h.Helper()
	p := h.command("ledger", append([]string{"redact", "--stdin"}, flags...)...)
	p.Stdin = strings.NewReader("\ufeff" + value + "\r\n")
	return h.finish(p.start(), code) + p.stderr()
}

// leak records a secret that no rule finds: in the archive, in the stream, in a large body and in the views.
func (h home) leak(secret string) {
	fill := strings.NewReplacer("SECRET", secret).Replace
	h.importText(fill(`salt/job/old/new	{"fun":"state.sls","arg":["SECRET"],"tgt":"*","metadata":{"k":"SECRET"},"minions":["a","b"]}
salt/job/old/ret/a	{"fun":"state.sls","return":{"cmd_|-SECRET_|-x_|-run":{"result":false,"comment":"no SECRET"}}}`))
	h.run("archive")
	var noise strings.Builder
	for noise.Len() < 3<<20 {
		noise.WriteString(rand.Text())
	}
	h.importText(fill(`salt/job/old/ret/b	{"fun":"state.sls","return":["SECRET"]}
salt/job/large/ret/b	{"fun":"cmd.run","return":"SECRET ` + noise.String() + `"}`))
}

func TestARedactedSecretIsNowhere(t *testing.T) {
	t.Parallel()
	h, secret, backup, older := newHome(t), strings.ToLower(rand.Text()), filepath.Join(t.TempDir(), "backup"), filepath.Join(t.TempDir(), "older")
	s := h.serve()
	h.leak(secret)
	h.run("backup", backup)
	h.run("backup", older)
	js := connectNATS(t.Context(), s.nats, s.token)
	lt.Must(js.Publish(t.Context(), "job.direct.ret.a", []byte(`{"fun":"f","return":"`+secret+`"}`)))
	lt.Must(js.Publish(t.Context(), "job.broken.ret.a", []byte(`{"return":"`+secret)))
	kept, before := h.keep("checkpoint"), h.status().Head
	h.matches("the past", h.run("minion", "show", "a", "--at", "2"), secret)

	h.matches("a dry run", h.redact(secret, 0, "--dry-run"), `(?s)^old  3 events\n    arg\[0\]\n.*cmd_\|-\[redacted\]_.*would redact 6 events of 4 jobs`)
	h.matches("an id", h.redact("large", 2, "--reason", "r"), "part of an id")
	h.matches("a field", h.redact("result", 2, "--reason", "r"), "needed to understand")
	h.matches("a reason", h.redact(secret, 2, "--reason", secret), "give another reason")
	if h.status().Head != before {
		t.Error("those have changed the log")
	}
	said := h.redact(secret, 0, "--reason", "INC-42")
	h.matches("the redaction", said, "Redacted 6 events of 4 jobs")
	if files := holding(secret[:16], h.dir); files != nil {
		t.Errorf("%q hold the secret", files)
	}
	h.run("backup", backup)
	for _, args := range [][]string{
		{"replay", "--json"}, {"replay", "--json", "--from", backup}, {"job", "list", "--all", "--json"},
		{"minion", "show", "a", "--json"}, {"minion", "show", "a", "--at", "2"}, {"minion", "list", "--by-cause"},
	} {
		if strings.Contains(said+h.run(args...), secret) {
			t.Errorf("%q shows the secret", args)
		}
	}
	h.matches("the job", h.finish(h.start("job", "show", "old"), 0), `no \[redacted\]`)
	h.run("replay", "--verify", "--checkpoint", kept)
	h.run("replay", "--verify", "--checkpoint", kept, "--from", backup)
	h.matches("a repeat", h.redact(secret, 0, "--reason", "again"), "No event holds")
	h.importText(`salt/job/old/ret/b	{"fun":"state.sls","return":["` + secret + `"]}`)
	h.run("repair", "--from", older)

	proof := h.keep("proof", "make", "old")
	h.run("proof", "check", proof, "--key", h.status().PublicKey)
	forged := parse[map[string]any](string(lt.Must(os.ReadFile(proof))))
	leaves := forged["leaves"].([]any)
	leaves[1].(map[string]any)["data"] = leaves[2].(map[string]any)["data"]
	p := h.start("proof", "check", file(t, string(lt.Must(json.Marshal(forged)))), "--key", h.status().PublicKey)
	h.matches("a forged proof", h.finish(p, 1)+p.stderr(), "no redaction vouches")

	h.run("erase", "large", "--reason", "too")
	h.run("replay", "--verify", "--checkpoint", kept)
	h.stop(s)
	restored := newHome(t)
	restored.run("restore", backup)
	restored.run("replay", "--verify")
	if files := holding(secret[:16], h.dir, backup, restored.dir); files != nil {
		t.Errorf("%q hold the secret", files)
	}
}

func TestARedactionReachesEveryServerOfACluster(t *testing.T) {
	t.Parallel()
	c, a, b, secret := lt.NewCluster(t), newHome(t), newHome(t), strings.ToLower(rand.Text())
	a.serve("--nats", c.Servers[0].ClientURL())
	b.serve("--nats", c.Servers[1].ClientURL())
	a.leak(secret)
	b.matches("before", b.run("minion", "show", "a"), secret)
	a.redact(secret, 0, "--reason", "INC-42")
	b.matches("after", b.run("minion", "show", "a"), `no \[redacted\]`)
	b.run("replay", "--verify")
	dirs := []string{a.dir, b.dir}
	for _, s := range c.Servers {
		// Beside the streams, NATS has its Raft logs, which it compacts on a timer of two to three minutes.
		dirs = append(dirs, filepath.Join(s.StoreDir(), "$G"))
	}
	if len(holding("INC-42", dirs[2:]...)) < len(c.Servers) {
		t.Error("the streams' files were not searched")
	}
	lt.Eventually(t, "no file to hold the secret", func() bool { return holding(secret[:16], dirs...) == nil })
}

func TestHistoryThatPredatesTheRules(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	lt.Check(os.CopyFS(h.dir, os.DirFS("testdata/format1/data")))
	h.matches("the status", h.run("status"), `predates today's redaction rules`)
	h.run("redact", "--dry-run")
	h.redact("no such value", 0, "--reason", "one value is not the rules")
	if h.status().PredatesRules == 0 {
		t.Error("the status has forgotten")
	}
	h.run("redact", "--reason", "the upgrade")
	if s := h.status(); s.PredatesRules != 0 || s.Redacting != 0 {
		t.Errorf("afterwards: %+v", s)
	}
	h.run("replay", "--verify", "--checkpoint", "testdata/format1/kept.checkpoint", "--key", "testdata/format1/ledger.pub")
}

func TestThePageKeepsToAScope(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	s := h.serve()
	h.importText(`salt/job/j/new	{"fun":"state.apply","arg":["HUSH"],"tgt":"*","minions":["web01","db01"]}
salt/job/j/ret/web01	{"fun":"state.apply","return":{"cmd_|-nginx_|-HUSH_|-run":{"result":false,"comment":"HUSH"}}}
salt/job/j/ret/db01	{"fun":"state.apply","return":{"cmd_|-nginx_|-HUSH_|-run":{"result":false,"comment":"HUSH"}}}`)
	h.matches("--minion", h.through(s.token, 2, s.url, "token", "create", "--role", "read", "--minion", "web01"), "give --minions")
	s.token = strings.TrimSpace(h.run("token", "create", "team", "--role", "read", "--minions", "web*, app*", "--no-results"))
	h.matches("the list", h.run("token", "list"), `read only web\*,app\*, no results`)
	for ask, want := range map[string]string{
		"overview": "web01", "jobs": "state.apply", "job?jid=j": "nginx", "result?jid=j&minion=web01": "nginx", "events?jid=j": "web01", "event?seq=2": "nginx",
		"event?seq=3": "not among", "proof?jid=j": "--minions", "minions": "web01", "causes": "nginx", "minion?id=web01": "nginx", "machines": "web01",
		"job show j": "nginx", "job list": "0/1|1/1", "minion list": "nginx", "minion show web01": "nginx", "status": "1: 1 failing", "replay": "web01", "topology show": "",
	} {
		got := s.page(ask)
		if args := strings.Fields(ask); len(args) > 1 || ask == "status" || ask == "replay" {
			got = h.through(s.token, 0, s.url, args...)
		}
		if h.matches(ask, got, want); strings.Contains(got, "db01") || strings.Contains(got, "HUSH") {
			t.Errorf("%s shows too much: %s", ask, got)
		}
	}
}
