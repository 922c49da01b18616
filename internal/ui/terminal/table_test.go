package terminal

import (
	"encoding/csv"
	"strconv"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func FuzzCellsAreSafeAndAsEncodingCSVHasThem(f *testing.F) {
	for _, seed := range []string{"", "a", `\.`, " a", "\ta", "\u00a0a", "\u0085=1", " =1", "-1,2", `say "x"`, "a\nb\x7f", "\xff\ufffd\u202e", "  ", " \n=1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		safe := Safe(text)
		back, err := strconv.Unquote(`"` + safe + `"`)
		if !utf8.ValidString(safe) || strings.ContainsFunc(safe, unicode.IsControl) || !strings.ContainsAny(text, `\"`) && (err != nil || back != text) {
			t.Errorf("%q is shown as %q", text, safe)
		}
		if strings.IndexAny(strings.TrimSpace(safe), "=+-@") == 0 {
			safe = "'" + safe
		}
		var got, want strings.Builder
		s := New(&got)
		s.spreadsheet(nil, [][]string{{"first", text}})
		if s.Flush() != nil || csv.NewWriter(&want).WriteAll([][]string{{"first", safe}}) != nil || got.String() != want.String() {
			t.Errorf("got %q, want %q", got.String(), want.String())
		}
	})
}
