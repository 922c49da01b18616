package main

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

func (h home) importLarge(jid string) {
	noise := make([]byte, 1100<<10)
	_, _ = rand.Read(noise)
	h.importText(fmt.Sprintf("salt/job/%s/ret/m\t{\"return\": %q}", jid, base64.StdEncoding.EncodeToString(noise)))
}

func TestRepair(t *testing.T) {
	t.Parallel()
	first := func(h home) { h.editBlock("OBJ_LEDGER_ARCHIVE", "LEDGERSEG", flip) }
	for name, c := range map[string]struct {
		damage func(home)
		says   string
	}{
		"nothing":   {func(home) {}, `^Put back 0 events and 0 large bodies.\n$`},
		"a segment": {first, `^Put back 9 events and 0 large bodies.\n$`},
		"a segment, under new views": {func(h home) {
			first(h)
			h.run("replay", "--rebuild")
		}, `9 events.*\nThe views were folded again`},
		"a large body": {func(h home) {
			h.editBlock("OBJ_LEDGER_BODIES", "LEDGER_BODIES.C.", func(content []byte, at int) []byte { return flip(content, at+200) })
		}, `0 events and 1 large body`},
		"the manifest, under new views": {func(h home) {
			h.removeFiles("jetstream/*/streams/KV_LEDGER_ARCHIVE/msgs/*")
			h.run("replay", "--rebuild")
		}, `0 events.*\nThe views were folded again`},
		"the manifest": {func(h home) { h.removeFiles("jetstream/*/streams/KV_LEDGER_ARCHIVE/msgs/*") }, `0 events`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h, backup := newHome(t), filepath.Join(t.TempDir(), "backup")
			h.importJobs(1, 3, "true")
			if name == "a large body" {
				h.importLarge("large")
			}
			h.run("backup", backup)
			h.importJobs(4, 5, "archived")
			h.run("archive")
			h.importJobs(6, 6, "live")
			kept, events := h.keep("checkpoint"), h.run("replay", "--json")

			c.damage(h)
			h.matches("the repair", h.run("repair", "--from", backup), c.says)
			h.run("replay", "--verify", "--checkpoint", kept)
			h.run("status")
			if h.run("replay", "--json") != events {
				t.Error("the events are not as they were")
			}
		})
	}
}

func TestADamagedMessageKeepsNoWriteOut(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	h.importJobs(1, 2, "true")
	h.editBlock("KV_LEDGER_JIDS", strings.TrimSpace(h.run("jid")), func(content []byte, at int) []byte { return flip(content, at-10) })
	h.editBlock("LEDGER", "job.j1.ret.a", flip)
	h.run("jid")
	h.importJobs(1, 1, "true")
	h.matches("the job", h.run("job", "show", "j1"), `true-1-a`)
}

func TestARepairBringsBackNoErasedJob(t *testing.T) {
	t.Parallel()
	h, backup := newHome(t), filepath.Join(t.TempDir(), "backup")
	h.importJobs(1, 2, "true")
	h.importLarge("j1")
	h.run("backup", backup)
	h.editBlock("OBJ_LEDGER_ARCHIVE", "LEDGERSEG", flip)
	h.finish(h.start("erase", "j1", "--reason", "a leak"), 1)

	h.matches("the repair", h.run("repair", "--from", backup), `7 events and 0 large bodies`)
	h.matches("the audit", h.run("replay", "--verify", "--json"), `"removed":4`)
	if events := h.run("replay"); strings.Contains(events, "true-1-") || !strings.Contains(events, "true-2-b") {
		t.Errorf("the events are %s", events)
	}
}

func TestARepairKnowsOfAnErasureThatTheLogHasLost(t *testing.T) {
	t.Parallel()
	h, backup := newHome(t), filepath.Join(t.TempDir(), "backup")
	h.importJobs(1, 2, "true")
	h.run("backup", backup)
	h.run("erase", "j1", "--reason", "a leak")
	h.importJobs(3, 3, "live")
	h.run("job", "list")
	h.removeFiles("jetstream/*/streams/OBJ_LEDGER_ARCHIVE/msgs/*")

	h.matches("the repair", h.finish(h.start("repair", "--from", backup), 1), `Put back 6 events`)
	if events := h.run("replay"); strings.Contains(events, "true-1-") || !strings.Contains(events, "true-2-b") {
		t.Errorf("the events are %s", events)
	}
}

func TestARepairTakesOnlyWhatTheTreeHasSeen(t *testing.T) {
	t.Parallel()
	h, forger := newHome(t), newHome(t)
	own, forged := filepath.Join(t.TempDir(), "own"), filepath.Join(t.TempDir(), "forged")
	forger.importJobs(1, 2, "forged")
	forger.run("backup", forged)
	empty := h.start("repair", "--from", forged)
	h.finish(empty, 2)
	h.matches("the refusal", empty.stderr(), "is empty: use ledger restore")
	h.importJobs(1, 2, "true")
	h.run("backup", own)
	h.importJobs(3, 3, "newer")
	h.editBlock("OBJ_LEDGER_ARCHIVE", "LEDGERSEG", flip)
	h.editBlock("LEDGER", "job.j3.ret.a", flip)

	for dir, says := range map[string]string{forged: "is not the one that this ledger has seen", t.TempDir(): "no backup"} {
		p := h.start("repair", "--from", dir)
		h.finish(p, 2)
		h.matches("the refusal", p.stderr(), says)
	}
	h.matches("the repair", h.finish(h.start("repair", "--from", own), 1), `(?s)Put back 6 events.*DAMAGE event 8 is gone`)
	h.matches("the job", h.run("job", "show", "j2"), `true-2-b`)
}

func TestAHoleIsNotArchivedUntilItIsAccepted(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	h.importJobs(1, 2, "true")
	h.editBlock("LEDGER", "job.j1.ret.a", flip)
	defer h.stop(h.serve())
	p := h.start("archive")
	h.finish(p, 1)
	h.matches("the refusal", p.stderr(), `no longer has event 2 .* replay --rebuild`)
	h.matches("the status", h.finish(h.start("status", "--json"), 1), `"archived":0`)

	h.run("replay", "--rebuild")
	h.matches("the archive", h.run("archive"), `through 6`)
}

func TestARepairPutsBackTokensAndRevivesNone(t *testing.T) {
	t.Parallel()
	h, backup := newHome(t), filepath.Join(t.TempDir(), "backup")
	h.importJobs(1, 1, "true")
	kept, revoked := h.createToken("kept"), h.createToken("revoked")
	h.run("backup", backup)
	h.run("token", "revoke", revoked.ID)
	h.removeFiles("jetstream/*/streams/KV_LEDGER_TOKENS/msgs/*")
	h.removeFiles("revoked.json")

	h.matches("the repair", h.run("repair", "--from", backup), `Put back 2 tokens`)
	s := h.serve()
	defer h.stop(s)
	h.through(kept.Secret, 0, s.url, "job", "list")
	s.token = revoked.Secret
	h.matches("the revoked token", s.get("/v1/jobs"), `^401 .*is revoked`)
}
