package ledgertest

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// goCommand builds as `make build` does, and so shares its cache.
func goCommand(args ...string) string {
	cmd := exec.Command("go", args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	return strings.TrimSpace(string(Must(cmd.Output())))
}

// Build returns the path of a ledger binary with some build tags and without the race
// detector, for tests that need its real speed.
func Build(t testing.TB, tags ...string) string {
	binary := filepath.Join(t.TempDir(), "ledger")
	goCommand("build", "-tags", strings.Join(tags, ","), "-ldflags", "-s", "-o", binary, "jobledger/cmd/ledger")
	return binary
}

// NATSServer returns the path of nats-server, in the version that is embedded.
func NATSServer() string { return goCommand("tool", "-n", "nats-server") }

// FreePorts returns addresses from [FreePort] that differ.
func FreePorts(n int) (addresses []string) {
	for len(addresses) < n {
		if addr := FreePort().String(); !slices.Contains(addresses, addr) {
			addresses = append(addresses, addr)
		}
	}
	return addresses
}
