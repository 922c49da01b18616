package input_test

import (
	"testing"

	"jobledger/internal/encoding/input"
)

func TestCompile(t *testing.T) {
	for c, want := range map[[2]string]bool{
		{"web*", "web/01\n"}: true, {"web*", "aweb"}: false, {"b?ro", "büro"}: true, {"a.b", "axb"}: false,
		{"w[0-9]", "w5"}: true, {"w[!0-9]", "w5"}: false, {"w[^0]", "w^"}: true, {"w[]]", "w]"}: true,
		{"w[0-9]", "w[0-9]"}: true, {"w[", "w["}: true, {"[z-a]", "b"}: false, {`a\*`, `a\b`}: true, {"\xff", "\xff"}: true,
	} {
		if input.Glob(c[0])(c[1]) != want {
			t.Errorf("%q on %q is not %v", c[0], c[1], want)
		}
	}
}
