package main

import (
	"os/exec"
	"strings"
	"testing"

	lt "jobledger/internal/testing/ledgertest"
)

func TestTheClientAndTheProofCheckerLinkNoServer(t *testing.T) {
	t.Parallel()
	deps := string(lt.Must(exec.Command("go", "list", "-deps", "jobledger/internal/api/client", "jobledger/internal/history/proof").Output()))
	if !strings.Contains(deps, "jobledger/internal/storage/format") || strings.Contains(deps, "nats-io") || strings.Contains(deps, "pebble") {
		t.Errorf("they link:\n%s", deps)
	}
}
