package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"jobledger/internal/api"
	lt "jobledger/internal/testing/ledgertest"
)

// findings runs the doctor on a host without Salt, and expects these checks to fail, and no others.
func (h home) findings(flags []string, want ...string) (found []api.Check) {
	h.Helper()
	p := h.command("ledger", append([]string{"doctor", "--json"}, flags...)...)
	p.Env = append(p.Env, "PATH=")
	doc := parse[api.SetupReport](h.finish(p.start(), min(len(want), 1)))
	var names []string
	for _, c := range doc.Checks {
		if !c.OK {
			names, found = append(names, c.Name), append(found, c)
		}
		if c.OK != (c.Fix == "") {
			h.Errorf("a check has a fix only if it has failed: %+v", c)
		}
	}
	if !slices.Equal(names, want) || doc.OK != (len(want) == 0) {
		h.Fatalf("got %+v, want the findings %q", doc, want)
	}
	return found
}

func TestDoctorLeadsToASoundLedger(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	h.matches("the fix", h.findings(nil, "ledger")[0].Fix, "systemctl enable --now ledger")
	if _, err := os.Stat(h.dir); err == nil {
		t.Error("the doctor has made a ledger")
	}
	s := h.serve()
	h.findings(nil, "retention", "backup")
	h.run("backup", filepath.Join(t.TempDir(), "backup"))
	h.stop(s)

	config := file(t, "retention: [{fun: '*', keep: forever}]")
	s = h.serve("--config", config)
	h.findings(nil)
	h.findings([]string{"--backup-age=1ms"}, "backup")
	if head := h.status().Head; head != 0 {
		t.Errorf("the doctor and a backup have stored %d events", head)
	}

	h.env = "LEDGER_TOKEN=" + s.token
	down := "http://" + lt.FreePorts(1)[0]
	if found := h.findings([]string{"--server", s.url + "," + down}, "ledger"); found[0].Server != down {
		t.Errorf("of two servers, it blames %+v", found)
	}
	h.env = "LEDGER_TOKEN=wrong"
	h.matches("the fix", h.findings([]string{"--server", s.url}, "ledger")[0].Fix, "token create")
	h.stop(s)

	h.serve("--config", config, "--min-free=1EiB")
	h.findings(nil, "disk")
}

func TestRenewedCertificateIsServed(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	cert, key := lt.Certificate(t)
	s := h.serve("--tls-cert", cert, "--tls-key", key)
	h.findings(nil, "retention", "certificate", "backup") // it lasts for a day
	old := file(t, string(lt.Must(os.ReadFile(cert))))
	trusts := func(authority string) bool {
		p := h.command("ledger", "status", "--server", s.url)
		p.Env = append(p.Env, "LEDGER_CA_FILE="+authority, "LEDGER_TOKEN="+s.token)
		return p.Run() == nil
	}

	newCert, newKey := lt.Certificate(t)
	lt.Check(os.Rename(newCert, cert))
	lt.Eventually(t, "a warning of half a renewal", func() bool {
		if !trusts(old) {
			t.Fatal("half a renewal has ended the old certificate")
		}
		return strings.Contains(s.stderr(), "keeps the old one")
	})
	lt.Check(os.Rename(newKey, key))
	lt.Eventually(t, "the new certificate", func() bool { return trusts(cert) })
	if trusts(old) {
		t.Error("the old certificate is still served")
	}
}
