package input_test

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"jobledger/internal/encoding/input"
	"jobledger/internal/encoding/msgpack"
	lt "jobledger/internal/testing/ledgertest"
	"jobledger/ledger"
)

func parse(text string) string {
	n, err := input.ParseYAML([]byte(text))
	if err != nil {
		return err.Error()
	}
	return ledger.Value(n.Pack()).String()
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const yaml, want = "b: [1, 2.5, null]\na: 😀/\n", `{"a":"😀/","b":[1,2.5,null]}`
	for _, text := range []string{
		yaml, "\ufeff" + yaml, strings.ReplaceAll(yaml, "\n", "\r\n"), "---\n" + yaml + "...\n---\n",
		lt.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(yaml)),
		"{\n\t\"b\": [1, 2.5, null],\n\t\"a\": \"\\ud83d\\ude00\\/\"}", `{"b": [1, 2.5, null,], "a": "😀/",}`,
		"!!python/unicode 'b': [1, 2.5, ~]\na: !!python/unicode \"\\U0001F600/\"",
	} {
		if got := parse(text); got != want {
			t.Errorf("%q: got %s", text, got)
		}
	}
}

func TestRefusals(t *testing.T) {
	bomb, deep := "a0: &a0 [x, x]\n", "a0: &a0 [x]\n"
	for i := range 200 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
		deep += fmt.Sprintf("a%d: &a%[1]d [*a%d]\n", i+1, i)
	}
	for text, want := range map[string]string{
		bomb: "alias bomb", deep: "deeper than 100", strings.Repeat("[", 200) + strings.Repeat("]", 200): "deeper than 100",
		"```yaml\na: 1\n```": "Markdown", "a: 1\nb:\u00a02\nc: 3": "line 2: could not find expected ':', perhaps because of the no-break",
		"a: &a [*a]": "inside its own anchor", "a: 1\nb: *web": "line 2: unknown anchor", "a:\n\tb: 1": "line 2: this is neither",
		"a: 1\n---\nb: 2": "line 2: a second YAML document", "a: {{ x }}": "Jinja", "a: !vault x": "the tag !vault",
		"a: 1\nb: caf\xe9\n": "line 2", "{\"a\": 1,\n\"a\": 2}": `line 2: the key "a" is also on line 1`, "<<: 1": "merges maps",
	} {
		if got := parse(text); !strings.Contains(got, want) {
			t.Errorf("%.60q: got %.200s, want %s", text, got, want)
		}
	}
}

func TestYAMLReadsBack(t *testing.T) {
	value := lt.JSON(`{"no":["1","0644","null","~","<<","a: b","*x","2026-01-31","1:20","",1,null,true,{},[],{"$bytes":"/w=="}],"a\nb":" x"}`)
	text := input.AppendYAML(nil, value)
	if back, err := input.ParseYAML(text); err != nil || msgpack.Digest(back.Pack()) != msgpack.Digest(value) || !strings.Contains(string(text), `"no":`) {
		t.Errorf("%s reads as %s", text, parse(string(text)))
	}
}
