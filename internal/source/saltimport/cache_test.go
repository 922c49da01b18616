package saltimport_test

import (
	"os"
	"path/filepath"
	"testing"

	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/source/saltimport"
	lt "jobledger/internal/testing/ledgertest"
)

// Whatever the files hold, a job gives well-formed records or names a file.
func FuzzItems(f *testing.F) {
	list, result := lt.JSON(`["m"]`), lt.JSON(`{"return":{"fun":"runner.x","jid":"J"},"retcode":0}`)
	for _, load := range []string{`{"jid":"J","fun":"f","arg":[1]}`, `{"jid":"J","id":"m","return":1,"tgt_type":"glob"}`} {
		lists, results := lt.Mutants(list, 150), lt.Mutants(result, 150)
		for i, load := range lt.Mutants(lt.JSON(load), 150) {
			f.Add([]byte("20260101120000000001"), load, lists[i], results[i])
		}
	}
	root := f.TempDir()
	job := filepath.Join(root, "jobs", "ab", "cd")
	lt.Check(os.MkdirAll(filepath.Join(job, "m"), 0o700))
	f.Fuzz(func(t *testing.T, text, load, minions, result []byte) {
		for name, content := range map[string][]byte{
			"jid": text, "endtime": text, ".load.p": load, ".minions.p": minions, ".minions.s.p": minions, "m/return.p": result, "m/out.p": text,
		} {
			lt.Check(os.WriteFile(filepath.Join(job, name), content, 0o600))
		}
		items := 0
		for item := range lt.Must(saltimport.OpenCache(root)).Items() {
			items++
			if item.Err != nil && item.Path == "" || item.Err == nil && (msgpack.Check(item.Record.Data, 2000) != nil || item.Record.JID == "") {
				t.Errorf("%+v", item)
			}
		}
		if items == 0 {
			t.Error("a return went unmentioned")
		}
	})
}
