package redact_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"jobledger/internal/result"
	"jobledger/internal/source/saltimport"
	lt "jobledger/internal/testing/ledgertest"
	"jobledger/ledger"
	"jobledger/subjects"
)

func TestSecretsOfPublicReports(t *testing.T) {
	t.Parallel()
	for line := range strings.Lines(string(lt.Must(os.ReadFile("testdata/secrets.jsonl")))) {
		var c struct {
			Name   string
			Events json.RawMessage
			Expect struct {
				Absent, Present []string
				Unmasked        bool
			}
		}
		lt.Check(json.Unmarshal([]byte(line), &c))
		t.Run(c.Name, func(t *testing.T) {
			log, _ := lt.Log(t)
			for e, err := range saltimport.ReadBus(bytes.NewReader(c.Events)) {
				r, _ := lt.Must(e, err).Record("")
				lt.Must(log.Append(t.Context(), r))
			}
			var stored string
			for _, e := range lt.Events(t, log, ledger.Filter{}) {
				stored += string(e.Data) + strings.Join(e.Redacted, " ")
			}
			for _, secret := range c.Expect.Absent {
				if strings.Contains(stored, secret) {
					t.Errorf("%q is in %q", secret, stored)
				}
			}
			for _, text := range c.Expect.Present {
				if !strings.Contains(stored, text) {
					t.Errorf("%q is not in %q", text, stored)
				}
			}
			if c.Expect.Unmasked && strings.Contains(stored, result.Masked) {
				t.Errorf("something is masked in %q", stored)
			}
		})
	}
}

func TestRecordedHighstatesLoseNothing(t *testing.T) {
	t.Parallel()
	files := lt.Must(filepath.Glob("../../projections/job/testdata/highstate_*.json"))
	for _, file := range files {
		p := result.Decode(subjects.Return, lt.JSON(string(lt.Must(os.ReadFile(file)))))
		if clean, paths := defaults.Apply(p, p); !bytes.Equal(result.Decode(subjects.Return, clean).Value, p.Value) {
			t.Errorf("%s lost %q", file, paths)
		}
	}
	if len(files) != 3 {
		t.Errorf("there are %d highstates", len(files))
	}
}
