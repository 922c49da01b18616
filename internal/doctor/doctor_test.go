package doctor

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"jobledger/internal/api"
	lt "jobledger/internal/testing/ledgertest"
)

func TestWhatNoTestHostHas(t *testing.T) {
	t.Parallel()
	noon := time.Date(2026, 1, 31, 12, 0, 0, 0, time.UTC)
	slowly := func(reading time.Duration) time.Duration {
		return api.Ahead(noon, noon.Add(reading), noon.Add(10*time.Second))
	}
	room := func(free, size uint64) api.Check {
		return disk(api.Status{Server: &api.Server{DiskFree: free, DiskSize: size}})
	}
	for _, c := range []struct {
		got  api.Check
		want string // of a finding
	}{
		{clocks(slowly(9*time.Second), api.Server{}), ""},
		{clocks(slowly(70*time.Second), api.Server{}), "1m0s ahead of this host's"},
		{clocks(slowly(-time.Hour), api.Server{}), "1h0m0s behind this host's"},
		{clocks(0, api.Server{NATSAhead: -6}), "NATS server is 6s behind"},
		{room(1<<30, 20<<30), "only 1.0 GiB free"},
		{room(1<<30, 4<<30), ""},
		{room(100<<30, 4<<40), ""},
		{certificate(-48 * time.Hour), "2 days ago"},
		{certificate(8 * 24 * time.Hour), ""},
		{health("u", api.Status{Server: &api.Server{Version: "9.0.0"}}, nil), "has version 9.0.0"},
		{health("u", api.Status{}, nil), "older than"},
		{saltSetup{Extension: "0.1.0"}.extension("python"), "has version 0.1.0 of the extension"},
	} {
		if c.got.OK != (c.want == "") || !strings.Contains(c.got.Message, c.want) {
			t.Errorf("got %+v, want %q", c.got, c.want)
		}
	}
}

// Salt's own packages link /usr/bin/salt-master to a shell script, which starts bin/python3 beside itself.
func TestPythonOfSaltsOwnPackages(t *testing.T) {
	t.Parallel()
	dir, link := lt.Must(filepath.EvalSymlinks(t.TempDir())), filepath.Join(t.TempDir(), "salt-master")
	lt.Check(os.Mkdir(dir+"/bin", 0o755))
	lt.Check(os.WriteFile(dir+"/bin/python3", nil, 0o755))
	lt.Check(os.WriteFile(dir+"/salt-master", []byte("#!/bin/sh\n"), 0o755))
	lt.Check(os.Symlink(dir+"/salt-master", link))
	if got, err := pythonOf(link); got != dir+"/bin/python3" {
		t.Errorf("got %q, %v", got, err)
	}
}
