package saltimport_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"

	"jobledger/internal/api"
	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/source/saltimport"
	lt "jobledger/internal/testing/ledgertest"
)

func records(text string) (all []string) {
	for e, err := range saltimport.ReadBus(iotest.OneByteReader(strings.NewReader(text))) {
		switch r, ok := e.Record("boss"); {
		case err != nil:
			all = append(all, err.Error())
		case e.Err != nil:
			all = append(all, fmt.Sprintf("line %d is bad", e.Line))
		case ok:
			all = append(all, fmt.Sprintf("%s %q %q %s %s", r.Kind, r.JID, r.Minion, api.TimeOf(r.Occurred), r.Data))
		}
	}
	return all
}

const clean = "salt/auth\t{}\n" +
	"salt/job/a b/c/new\t{\"jid\": \"a b/c\", \"_stamp\": \"2026-01-01T12:00:00.000005+00:00\"}\n" +
	"salt/job/20260101120000000001/ret/büro {1}\t{\"return\": NaN}\n"

func TestFilesAsPeopleSaveThem(t *testing.T) {
	want := []string{
		`publish "a b/c" "" 2026-01-01T12:00:00.000005Z {"jid":"a b/c","_stamp":"2026-01-01T12:00:00.000005+00:00"}`,
		`return "20260101120000000001" "büro {1}" 2026-01-01T12:00:00.000001Z {"return":{"$float":"nan"}}`,
	}
	utf16 := func(order unicode.Endianness, bom unicode.BOMPolicy) string {
		return lt.Must(unicode.UTF16(order, bom).NewEncoder().String(clean))
	}
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	lt.Must(w.Write([]byte(clean)))
	lt.Check(w.Close())
	jsonLines := `{"tag": "` + strings.TrimSuffix(strings.NewReplacer("\t", `", "data": `, "\n", "}\n{\"tag\": \"").Replace(clean), `{"tag": "`)
	for name, text := range map[string]string{
		"clean":        clean,
		"no last LF":   strings.TrimSpace(clean),
		"CRLF":         strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":           strings.ReplaceAll(clean, "\n", "\r"),
		"BOM":          "\ufeff" + clean,
		"blank lines":  strings.ReplaceAll(clean, "\n", " \n\t\n\n"),
		"spaces":       strings.ReplaceAll(clean, "\t", "    "),
		"UTF-16 LE":    utf16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16 BE":    utf16(unicode.BigEndian, unicode.UseBOM),
		"UTF-16, bare": utf16(unicode.LittleEndian, unicode.IgnoreBOM),
		"gzip":         zipped.String(),
		"pretty":       strings.NewReplacer("{\"", "{\n    \"", ", ", ",\n    ", "\"}", "\"\n}", "N}", "N\n}").Replace(clean),
		"JSON lines":   jsonLines,
	} {
		if got := records(text); !slices.Equal(got, want) {
			t.Errorf("%s: %q", name, got)
		}
	}
}

func TestArraysReadLikeLines(t *testing.T) {
	items := []string{`{"tag":"salt/auth","data":{}}`, `{"tag":"salt/job/J/new","data":{"tgt":"]"}}`, `{"tag":"salt/job/J/ret/m","data":{"return":[1]}}`}
	want := records(strings.Join(items, "\n"))
	for name, text := range map[string]string{
		"on one line":                       "[" + strings.Join(items, ",") + "]",
		"from jq, with a BOM and CRLF":      "\ufeff[\r\n  " + strings.Join(items, ",\r\n  ") + "\r\n]\r\n",
		"joined with others and with lines": "[]\r\n\r\n[" + items[0] + "]\n" + items[1] + "\r\n [" + items[2] + "]\n",
	} {
		if got := records(text); len(got) != 2 || !slices.Equal(got, want) {
			t.Errorf("%s: %q", name, got)
		}
	}
}

func TestABadLineCostsOnlyItself(t *testing.T) {
	good := "salt/job/J/new\t{}\n"
	got := records("prose\n" + good + "tag\t{\"a\":\n" + "tag\t{\n    \"a\": 1,\n" + good + "{\"a\": 1}\ntag\t{\"a\": \"\xff\"}")
	publish := `publish "J" ""  {}`
	if want := []string{"line 1 is bad", publish, "line 3 is bad", "line 4 is bad", publish, "line 7 is bad", "line 8 is bad"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestAFaultInAnArrayIsNamed(t *testing.T) {
	const good = `{"tag":"salt/job/J/new","data":{}}`
	publish := `publish "J" ""  {}`
	for text, want := range map[string][]string{
		"[WARNING ] not an array\n" + good: {"line 1 is bad", publish},
		"[" + good + ",7," + good + "]":    {publish, "line 0 is bad", publish},
		"[" + good + `,{"tag":`:            {publish, "item 2 of the array: the array is cut short"},
		"[" + good:                         {publish, "item 2 of the array: the array is cut short"},
		"[" + good + ",{oops}]":            {publish, "item 2 of the array: invalid character 'o' looking for beginning of object key string"},
	} {
		if got := records(text); !slices.Equal(got, want) {
			t.Errorf("%s: %q", text, got)
		}
	}
}

func TestJobsOfTheMaster(t *testing.T) {
	got := records("salt/run/J/new\t{\"fun\": \"runner.x\", \"fun_args\": [1]}\n" +
		"salt/run/J/args\t{}\n" +
		"salt/run/J/ret\t{\"fun\": \"runner.x\", \"return\": 2, \"token\": \"secret\"}\n")
	want := []string{
		`publish "J" ""  {"fun":"runner.x","arg":[1],"tgt":"boss","minions":["boss"]}`,
		`return "J" "boss"  {"fun":"runner.x","id":"boss","tgt":"boss","return":{"fun":"runner.x","return":2}}`,
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func FuzzRead(f *testing.F) {
	for _, seed := range []string{clean, "\xff\xfes\x00", "\x1f\x8b\x08", "a\t{\n \"b\": [1]\n}\n", `[{"tag":"salt/job/1/new","data":{}},{}]`, `{"tag":"salt/run/1/ret","data":{"fun":"runner.x"}}`} {
		for _, mutant := range lt.Mutants([]byte(seed), 200) {
			f.Add(string(mutant))
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		for e, err := range saltimport.ReadBus(strings.NewReader(text)) {
			if r, ok := e.Record("boss"); err == nil && e.Err == nil && ok && msgpack.Check(r.Data, 2000) != nil {
				t.Errorf("line %d gives malformed data", e.Line)
			}
		}
	})
}
