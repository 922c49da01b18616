package daemon_test

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"jobledger/internal/daemon"
	lt "jobledger/internal/testing/ledgertest"
	"jobledger/ledger"
)

func read(t *testing.T, text string) (ledger.Redaction, error) {
	path := filepath.Join(t.TempDir(), "ledger.yaml")
	lt.Check(os.WriteFile(path, []byte(text), 0o600))
	f, err := daemon.ReadConfig(path)
	return f.Redact, err
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "redact:\n  keys: [pin, 007, no]\n  values:\n    - 'a\\d'\n  results: ['pillar.*']\n"
	want := ledger.Redaction{Keys: []string{"pin", "007", "no"}, Values: []string{`a\d`}, Results: []string{"pillar.*"}}
	for _, text := range []string{
		clean, "\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), "---\n" + clean + "---\n",
		lt.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)),
	} {
		if got, err := read(t, text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: %+v, %v", text, got, err)
		}
	}
	dir := t.TempDir()
	lt.Check(daemon.RecordRedaction(dir, want))
	if got := lt.Must(daemon.RecordedRedaction(dir)); !reflect.DeepEqual(got.Values, want.Values) || !reflect.DeepEqual(got.Keys, want.Keys) {
		t.Errorf("recorded %+v", got)
	}
}

func TestNoRuleIsLostInSilence(t *testing.T) {
	for text, want := range map[string]string{
		"redact:\n  result: [a]":                                `line 2: field result not found; it takes "redact"`,
		"retention: [{fun: '*', keep: 7d, keep-unchanged: 8d}]": "no longer than its keep",
		"retention: [{fun: '*', keep: 7d, keep-unchanged: 0}]":  "write such as 30d",
		"keys: [a]":                        `line 1: there is no setting "keys"`,
		"redact:\n  keys: a":               "line 2: cannot unmarshal",
		"redact:\n  keys: [*_pin]":         "single quotes",
		"redact:\n  keys: [a]\n  keys: []": "already defined",
		"redact:\n  values: ['(']":         "not a regular expression",
		"redact: {}\n---\nredact: {}":      "more than one",
	} {
		if _, err := read(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v, want %q", text, err, want)
		}
	}
}
