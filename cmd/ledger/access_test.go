package main

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	lt "jobledger/internal/testing/ledgertest"
)

func TestTokensOverTLS(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	cert, key := lt.Certificate(t)
	h.refuses("--allow-plaintext", "--listen=0.0.0.0:0")
	h.refuses("in PEM", "--listen=127.0.0.1:0", "--tls-cert", key, "--tls-key", key)
	s := h.serve("--tls-cert", cert, "--tls-key", key)
	reader := strings.TrimSpace(h.run("token", "create", "--role=read", "--expires=1h"))
	if got := h.through(reader, 5, s.url, "status"); !strings.Contains(got, "LEDGER_CA_FILE") {
		t.Errorf("with no authority: %s", got)
	}
	h.env = "LEDGER_CA_FILE=" + cert
	h.through(reader, 0, s.url, "status")
	if got := h.through(reader, 2, s.url, "run", "true"); !strings.Contains(got, "needs the role write") {
		t.Errorf("a reader's write: %s", got)
	}

	h.stop(s)
	lt.Check(filepath.WalkDir(h.dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && bytes.Contains(lt.Must(os.ReadFile(path)), []byte(reader)) {
			t.Errorf("%s has the secret", path)
		}
		return err
	}))
	lt.Check(os.Remove(filepath.Join(h.dir, "admin.token")))
	again := h.serve()
	h.through(again.token, 0, again.url, "token", "list")
	h.through(s.token, 2, again.url, "token", "list")
}

func TestTheSocketsGroupIsAMaster(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can run a command as another user")
	}
	dir := lt.Must(os.MkdirTemp("", "group"))
	defer os.RemoveAll(dir)
	binary := filepath.Join(dir, "ledger")
	lt.Check(os.WriteFile(binary, lt.Must(os.ReadFile(lt.Must(os.Executable()))), 0o755))
	lt.Check(os.Chmod(dir, 0o755))
	h := home{T: t, dir: filepath.Join(dir, "data")}
	s := h.serve("--socket-group=4242")
	as := func(gid uint32, code int, argv ...string) {
		p := h.command(argv[0], argv[1:]...)
		p.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: gid}}
		h.finish(p.start(), code)
	}
	as(4242, 0, binary, "jid")
	as(4242, 2, binary, "token", "create", "--role=admin")
	as(4242, 1, "cat", filepath.Join(h.dir, "admin.token"))
	as(4243, 5, binary, "jid")
	h.run("token", "list")
	h.stop(s)
}

func TestAFlagBeatsAVariableWhichBeatsTheFile(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	config := file(t, "silent_after: 1h\nallow-plaintext: no\nretention: [{fun: x, keep: 1d}]")
	for want, flags := range map[string][]string{"1h": {}, "2h": {}, "3h": {"--silent-after=3h"}} {
		h.env = "LEDGER_CONFIG=" + config
		if want != "1h" {
			h.env += " LEDGER_SILENT_AFTER=2h"
		}
		s := h.serve(flags...)
		if got := h.run("status"); !strings.Contains(got, "silent for "+want) {
			t.Errorf("want %s: %s", want, got)
		}
		h.stop(s)
	}
	h.refuses(`line 2: there is no setting "lisen"`, "--config", file(t, "sync: always\nlisen: off"))
	h.refuses("single quotes", "--config", file(t, "nats-password: *hunter2"))
	h.refuses(`line 1: invalid argument "soon"`, "--config", file(t, "silence: soon"))
}
