package ledgertest

import (
	"encoding/json"
	"fmt"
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

// Build returns the path of a ledger binary without the race detector, for tests
// that need its real speed. Edits are replacements in the files that they name.
func Build(t testing.TB, edits map[string][][2]string) string {
	dir, root := t.TempDir(), filepath.Dir(goCommand("env", "GOMOD"))
	overlay := map[string]string{}
	for name, replacements := range edits {
		text := string(Must(os.ReadFile(filepath.Join(root, name))))
		for _, r := range replacements {
			if strings.Count(text, r[0]) != 1 {
				t.Fatalf("%s does not have %q once", name, r[0])
			}
			text = strings.Replace(text, r[0], r[1], 1)
		}
		edited := filepath.Join(dir, fmt.Sprint(len(overlay), ".edited"))
		overlay[filepath.Join(root, name)] = edited
		Check(os.WriteFile(edited, []byte(text), 0o600))
	}
	list, binary := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "ledger")
	Check(os.WriteFile(list, Must(json.Marshal(map[string]any{"Replace": overlay})), 0o600))
	goCommand("build", "-overlay", list, "-ldflags", "-s", "-o", binary, "jobledger/cmd/ledger")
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
