package ledgertest

import (
	"os"
	"os/exec"
	"strings"
)

// tool returns the path of a tool of go.mod. Go keeps it in its cache, so all tests share one link.
func tool(args ...string) string {
	cmd := exec.Command("go", append([]string{"tool", "-n"}, args...)...)
	cmd.Env, cmd.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	return strings.TrimSpace(string(Must(cmd.Output())))
}

// Binary returns the path of a ledger without the race detector, for tests that need its real speed.
func Binary() string { return tool("ledger") }

// NATSServer returns the path of nats-server, in the version that is embedded.
func NATSServer() string { return tool("nats-server") }

// FreePorts returns addresses from [FreePort] that differ.
func FreePorts(n int) (addresses []string) {
	for range n {
		addresses = append(addresses, FreePort().String())
	}
	return addresses
}
