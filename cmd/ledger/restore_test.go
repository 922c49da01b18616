package main

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"jobledger/internal/api"
	lt "jobledger/internal/testing/ledgertest"
)

const secretRule = "redact: {values: ['hunter[0-9]']}"

// masks reports whether a new job's output is stored without the secret of [secretRule].
func (h home) masks() bool {
	h.Helper()
	h.run("run", "echo", "hunter2")
	return !strings.Contains(h.run("job", "show", "last", "--json"), "hunter2")
}

// privateBackup returns the backup of a ledger with [secretRule], and the secrets of its tokens.
func privateBackup(t *testing.T) (dir, admin, active, revoked string) {
	h, dir := newHome(t), filepath.Join(t.TempDir(), "backup")
	s := h.serve("--config", file(t, secretRule))
	active, revoked = h.createToken("active").Secret, h.createToken("revoked").Secret
	h.run("token", "revoke", "revoked")
	h.run("backup", dir)
	h.stop(s)
	return dir, s.token, active, revoked
}

func TestARestoredLedgerIsAsPrivate(t *testing.T) {
	t.Parallel()
	backup, admin, active, revoked := privateBackup(t)
	manifest := lt.Must(os.ReadFile(filepath.Join(backup, "backup.json")))
	for _, secret := range []string{admin, active, revoked} {
		if bytes.Contains(manifest, []byte(secret)) {
			t.Error("the backup has a token's secret")
		}
	}
	hasTokens := func(h home, s served) {
		h.Helper()
		h.through(admin, 0, s.url, "token", "list")
		h.through(active, 0, s.url, "status")
		h.through(active, 2, s.url, "run", "true")
		h.matches("the revoked token", h.through(revoked, 2, s.url, "status"), "is revoked")
	}

	t.Run("embedded", func(t *testing.T) {
		t.Parallel()
		h := newHome(t)
		h.matches("the restore", h.run("restore", backup), "3 tokens and 1 redaction rule")
		s := h.serve("--config", file(t, "silence: 1h"))
		if head := parse[api.Status](h.run("status", "--json")).Head; head != 3 || !h.masks() {
			t.Errorf("a server with %d events, whose configuration has no rules, does not mask", head)
		}
		hasTokens(h, s)
		h.finish(h.start("token", "create", "active", "--role=read"), 2)
		h.stop(s)
		if !h.masks() {
			t.Error("a command without a server does not mask")
		}
		again, second := newHome(t), filepath.Join(t.TempDir(), "second")
		h.run("backup", second)
		again.run("restore", second)
		if !again.masks() {
			t.Error("the backup of a restored ledger lacks the rules")
		}
		h.stop(h.serve("--config", file(t, "redact: {keys: [pin]}")))
		if h.masks() {
			t.Error("other rules did not replace the restored ones")
		}
	})

	t.Run("shared", func(t *testing.T) {
		t.Parallel()
		flags := []string{"--nats", runNATS(t, "JS}").ClientURL(), "--sync=2m"}
		configured := append([]string{"--config", file(t, "redact: {keys: [pin]}")}, flags...)
		first, running, later := newHome(t), newHome(t), newHome(t)
		one, other := first.serve(configured...), running.serve(flags...)
		lt.Eventually(t, "the servers to meet", func() bool { return strings.Contains(first.run("status"), running.dir) })
		first.run("restore", backup)
		if !running.masks() || !first.masks() {
			t.Error("a server that was running does not mask")
		}
		hasTokens(running, other)
		first.stop(one)
		first.serve(configured...)
		if !first.masks() {
			t.Error("a restart with the same configuration dropped the rules")
		}
		later.serve(flags...)
		if !later.masks() {
			t.Error("a new server does not mask")
		}
	})

	t.Run("altered", func(t *testing.T) {
		t.Parallel()
		h, altered := newHome(t), t.TempDir()
		lt.Check(os.CopyFS(altered, os.DirFS(backup)))
		for from, to := range map[string]string{"hunter": "hunted", `"access":`: `"bccess":`, `"role": "read"`: `"role": "admin"`} {
			lt.Check(os.WriteFile(filepath.Join(altered, "backup.json"), bytes.Replace(manifest, []byte(from), []byte(to), 1), 0o600))
			p := h.start("restore", altered)
			h.finish(p, 1)
			h.matches(to, p.stderr(), "backup.json is altered")
		}
	})
}

func TestARestoreRevivesNoToken(t *testing.T) {
	t.Parallel()
	h, backup := newHome(t), filepath.Join(t.TempDir(), "backup")
	s := h.serve()
	h.run("token", "revoke", h.ownToken())
	late := h.createToken("late")
	h.run("backup", backup)
	h.run("token", "revoke", "late")
	h.stop(s)
	with := func(name string) home {
		restored := newHome(t)
		lt.Check(os.Mkdir(restored.dir, 0o700))
		lt.Check(os.WriteFile(filepath.Join(restored.dir, name), lt.Must(os.ReadFile(filepath.Join(h.dir, name))), 0o600))
		return restored
	}

	restored := with("revoked.json")
	restored.run("restore", backup)
	restored.matches("a token that was revoked since", restored.through(late.Secret, 2, restored.serve().url, "status"), "is revoked")
	lt.Eventually(t, "its event", func() bool { return restored.revocations(late.ID) == 1 })

	// An older backup tells of revocations only in its events.
	path := filepath.Join(backup, "backup.json")
	older, _, _ := strings.Cut(string(lt.Must(os.ReadFile(path))), ",\n\t\"access\"")
	lt.Check(os.WriteFile(path, []byte(older+"}"), 0o600))
	restored = with("admin.token")
	running := restored.serve()
	p := restored.start("restore", backup)
	restored.finish(p, 0)
	restored.matches("the note", p.stderr(), "no tokens and no redaction rules")
	restored.matches("the old admin.token", restored.through(s.token, 2, running.url, "status"), "is revoked")
}
