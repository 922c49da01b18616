package main

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"jobledger/internal/api"
	lt "jobledger/internal/testing/ledgertest"
)

func (h home) createToken(name string) api.Token {
	h.Helper()
	return parse[api.Token](h.run("token", "create", name, "--role=read", "--json"))
}

// ownToken returns the id of the active token that a server wrote for itself.
func (h home) ownToken() string {
	h.Helper()
	for line := range strings.Lines(h.run("token", "list")) {
		if strings.Contains(line, " active ") && strings.Contains(line, "admin") {
			return strings.Fields(line)[0]
		}
	}
	h.Fatal("no admin token is active")
	return ""
}

func (h home) revocations(id string) int {
	return strings.Count(h.run("replay", "--kind=token", "--json"), `"action":"revoke","id":"`+id)
}

func TestEveryRevocationGetsItsEvent(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	s := h.serve()
	limit := func(events int64) {
		js := connectNATS(t.Context(), s.nats, s.token)
		cfg := lt.Must(js.Stream(t.Context(), "LEDGER")).CachedInfo().Config
		cfg.MaxMsgs = events
		lt.Must(js.UpdateStream(t.Context(), cfg))
	}
	repeated, abandoned, own := h.createToken("repeated"), h.createToken("abandoned"), h.ownToken()
	limit(2)
	for _, token := range []api.Token{repeated, abandoned} {
		h.through(s.token, 5, s.url, "token", "revoke", token.Name)
		h.matches("with a full log", h.through(token.Secret, 2, s.url, "status"), "is revoked")
	}
	lt.Check(s.Process.Kill())
	h.finish(s.process, -1)

	lt.Check(os.Remove(filepath.Join(h.dir, "admin.token")))
	s = h.serve()
	limit(-1)
	h.run("token", "revoke", "repeated")
	if n := h.revocations(repeated.ID); n != 1 {
		t.Fatalf("a revocation that was repeated has %d events", n)
	}
	lt.Eventually(t, "the other events", func() bool { return h.revocations(abandoned.ID) == 1 && h.revocations(own) == 1 })
	if got := h.run("replay", "--kind=token", "--json"); strings.Count(got, `"token":"`+own) != 2 || strings.Count(got, "\n") != 5 {
		t.Errorf("the events do not name who revoked: %s", got)
	}
	h.matches("the event of a replaced admin.token", h.run("replay", "--kind=token"), "revoke token "+own+", admin\n")
}

func TestActiveTokensShareNoName(t *testing.T) {
	t.Parallel()
	url, a, b := runNATS(t, "JS}").ClientURL(), newHome(t), newHome(t)
	a.serve("--nats", url, "--sync=2m")
	b.serve("--nats", url, "--sync=2m")
	var rivals []*process
	for _, h := range []home{a, b, a, b, a, b} {
		rivals = append(rivals, h.start("token", "create", "ci *.1", "--role=read"))
	}
	codes := map[int]int{}
	for _, p := range rivals {
		codes[codeOf(p.Wait())]++
		if !p.ProcessState.Success() {
			a.matches("the refusal", p.stderr(), "has that name")
		}
	}
	if got := a.run("replay", "--kind=token", "--json"); codes[0] != 1 || codes[2] != 5 || strings.Count(got, "\n") != 1 {
		t.Fatalf("the exit codes are %v, and the events %s", codes, got)
	}
	// A name is free once its token has ended, and then stands for the new one.
	b.run("token", "revoke", "ci *.1")
	a.run("token", "create", "ci *.1", "--role=read", "--expires=1ms")
	last := b.createToken("ci *.1")
	a.matches("the revocation", a.run("token", "revoke", "ci *.1"), last.ID)
}

func TestAServerThatDiesMakingATokenKeepsNoName(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	s := h.serve()
	bucket := lt.Must(connectNATS(t.Context(), s.nats, s.token).KeyValue(t.Context(), "LEDGER_TOKENS"))
	const unfinished = "0123456789abcdef"
	lt.Must(bucket.PutString(t.Context(), fmt.Sprintf("names.%x", sha256.Sum256([]byte("ci"))), `"`+unfinished+`"`))
	h.createToken("ci")
	if _, err := bucket.Create(t.Context(), unfinished, []byte("{}")); !errors.Is(err, jetstream.ErrKeyExists) {
		t.Errorf("a server that was only slow could still store its token: %v", err)
	}
	if got := h.run("token", "list"); strings.Count(got, "\n") != 3 {
		t.Errorf("the tokens are %s", got)
	}
}

func TestRevokingClosesTheNATSPort(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	s := h.serve()
	refused := func(when string) {
		if _, err := nats.Connect(s.nats, nats.Token(s.token)); !errors.Is(err, nats.ErrAuthorization) {
			t.Errorf("a new connection %s: %v", when, err)
		}
	}
	open := lt.Must(nats.Connect(s.nats, nats.Token(s.token), nats.NoReconnect()))
	defer open.Close()
	h.run("token", "revoke", h.createToken("another").ID)
	lt.Must(open.RequestWithContext(t.Context(), "job.before.ret.m", []byte("{}")))

	h.run("token", "revoke", h.ownToken())
	if _, err := open.Request("job.after.ret.m", []byte("{}"), nats.DefaultTimeout); err == nil {
		t.Error("an open connection still writes")
	}
	refused("after the revocation")
	h.run("run", "true")
	h.stop(s)
	s = h.serve()
	refused("after a restart")
}

func TestADamagedBucketRevivesNoToken(t *testing.T) {
	t.Parallel()
	const bucket = "jetstream/$G/streams/KV_LEDGER_TOKENS"
	h := newHome(t)
	s := h.serve()
	revoked := h.createToken("revoked")
	whole := lt.Must(os.ReadFile(filepath.Join(h.dir, bucket, "msgs/1.blk")))
	h.run("token", "revoke", "revoked")
	h.run("archive")
	h.run("token", "revoke", h.ownToken())
	h.stop(s)

	for name, damage := range map[string]func(block string) error{
		"cut":     func(block string) error { return os.WriteFile(block, whole, 0o600) },
		"deleted": func(block string) error { return os.RemoveAll(filepath.Dir(filepath.Dir(block))) },
		"flipped": func(block string) error {
			return os.WriteFile(block, bytes.ReplaceAll(lt.Must(os.ReadFile(block)), []byte(`"revoked":`), []byte(`"rdvoked":`)), 0o600)
		},
	} {
		for _, onlyTheLog := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " ", onlyTheLog), func(t *testing.T) {
				t.Parallel()
				copied := newHome(t)
				lt.Check(os.CopyFS(copied.dir, os.DirFS(h.dir)))
				lt.Check(os.Remove(filepath.Join(copied.dir, bucket, "msgs/index.db")))
				lt.Check(damage(filepath.Join(copied.dir, bucket, "msgs/1.blk")))
				if onlyTheLog {
					lt.Check(os.WriteFile(filepath.Join(copied.dir, "revoked.json"), []byte("{}"), 0o600))
				}
				s := copied.serve()
				copied.through(revoked.Secret, 2, s.url, "status")
				copied.through(s.token, 2, s.url, "status")
				if _, err := nats.Connect(s.nats, nats.Token(s.token)); !errors.Is(err, nats.ErrAuthorization) {
					t.Errorf("on the NATS port: %v", err)
				}
				if got := copied.run("token", "list"); strings.Contains(got, "active") || copied.revocations(revoked.ID) != 1 {
					t.Errorf("the tokens are %s", got)
				}
			})
		}
	}
}
