package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	lt "jobledger/internal/testing/ledgertest"
)

func TestServersThatDifferSaySo(t *testing.T) {
	t.Parallel()
	url := runNATS(t, "JS}").ClientURL()
	serve := func(h home, config string) served {
		return h.serve("--nats", url, "--sync=2m", "--config", file(t, config))
	}
	a, same, odd := newHome(t), newHome(t), newHome(t)
	first := serve(a, "redact: {keys: [pin, Card]}")
	lt.Check(os.Mkdir(same.dir, 0o700))
	lt.Check(os.WriteFile(filepath.Join(same.dir, "checkpoint.key"), lt.Must(os.ReadFile(filepath.Join(a.dir, "checkpoint.key"))), 0o600))
	serve(same, "redact: {keys: [card, pin]}")
	third := serve(odd, "redact: {keys: [pin]}\nretention: [{fun: x, keep: 1d}]")

	differences := func(h home) int { return strings.Count(h.run("status"), "\nDiffers ") }
	lt.Eventually(t, "the differences", func() bool { return differences(odd) == 6 && differences(a) == 3 })
	for _, what := range []string{" signs checkpoints with another key", " has other redaction rules", " has other retention rules"} {
		a.matches("the status", a.run("status"), odd.dir+what)
		a.matches("the page", first.page("/ui/"), odd.dir+what)
	}
	a.matches("the metrics", first.get("/metrics"), "\nledger_server_differences 3\n")

	lt.Check(third.Process.Kill())
	lt.Eventually(t, "a dead server to be forgotten", func() bool { return strings.Contains(first.get("/metrics"), "\nledger_server_differences 0\n") })
}
