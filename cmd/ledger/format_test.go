package main

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"jobledger/internal/api"
	lt "jobledger/internal/testing/ledgertest"
)

// What format 1 stored opens whole in every version. Later ones may add fields.
func TestFormat1(t *testing.T) {
	t.Parallel()
	stored := func(name string) string { return filepath.Join("testdata/format1", name) }
	opened, restored := newHome(t), newHome(t)
	lt.Check(os.CopyFS(opened.dir, os.DirFS(stored("data"))))
	restored.run("restore", stored("backup"))

	audit := opened.run("replay", "--verify", "--checkpoint", stored("kept.checkpoint"), "--key", stored("ledger.pub"))
	opened.matches("the audit", audit, "Root jTBsS2h0OS0lM5FAPo85AJtJbLQcCr3nsPvYfiiz6gM=")
	opened.matches("the tokens", opened.run("token", "list"), "ede38ae9042eeed1 .*read")
	opened.matches("the topology", opened.run("topology", "export"), `"a"`)
	opened.run("replay", "--from", stored("backup"), "--verify", "--key", stored("ledger.pub"))
	opened.run("proof", "check", stored("leak.proof"), "--key", stored("ledger.pub"))
	restored.run("replay", "--verify")

	// The backup lacks the last five events.
	for h, lacks := range map[home]int{opened: 0, restored: 5} {
		events := map[any]map[string]any{}
		for line := range strings.Lines(h.run("replay", "--json")) {
			e := parse[map[string]any](line)
			events[e["seq"]] = e
		}
		lines := strings.Split(strings.TrimSpace(string(lt.Must(os.ReadFile(stored("events.jsonl"))))), "\n")
		for _, line := range lines[:len(lines)-lacks] {
			want := parse[map[string]any](line)
			for field, value := range want {
				if got := events[want["seq"]][field]; !reflect.DeepEqual(got, value) {
					t.Errorf("event %v has the %s %v, want %v", want["seq"], field, got, value)
				}
			}
		}
		if large := parse[api.Job](h.run("job", "show", "large", "--json")); len(large.Minions["db-01"].Value) < 1_325_000 {
			t.Error("the large body is not whole")
		}
		h.finish(h.start("job", "show", "leak"), 3)
	}
}
