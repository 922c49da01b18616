package main

import (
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
salt/job/J1/new	{"fun": "shadow.set_password", "arg": ["root", "hunter2"]}
salt/job/J2/ret/m	{"fun": "pillar.items", "return": {"db": "hunter2"}}
salt/job/J3/ret/m	{"fun": "cmd.run", "fun_args": ["x card_pin=hunter2"], "return": "postgres://app:hunter2@db"}`, "J", jid)), 0o600))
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
	if !stores("cleared") {
		t.Error("an empty configuration left the rules in force")
	}
	h.stop(s)

	lt.Check(os.WriteFile(filepath.Join(h.dir, "redaction.yaml"), []byte("redact: {resu"), 0o600))
	p := h.start("import", events)
	_ = p.Wait()
	if p.ProcessState.Success() || !strings.Contains(p.stderr(), "serve --config") {
		t.Errorf("with damaged rules: %s", p.stderr())
	}
}
