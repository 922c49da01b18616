package terminal

import (
	"fmt"
	"strings"
	"unicode"
)

// invisible is true of the characters that look like nothing, or like a space.
func invisible(r rune) bool {
	return r > unicode.MaxASCII && unicode.In(r, unicode.Cf, unicode.Zs, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
}

// revealer returns what makes the lines of a unified diff show all that they change. It writes invisible characters as
// escapes, and so the blanks of a line that differs from another in nothing else. It leaves other texts as they are.
func revealer(text string) func(line string) string {
	if !strings.HasPrefix(text, "@@ ") && !strings.Contains(text, "\n@@ ") {
		return func(line string) string { return line }
	}
	visible := func(line string) string {
		return strings.Join(strings.FieldsFunc(line[1:], func(r rune) bool { return unicode.IsSpace(r) || invisible(r) }), "")
	}
	changed := map[byte]map[string]bool{'-': {}, '+': {}}
	for line := range strings.Lines(text) {
		if side := changed[line[0]]; side != nil {
			side[visible(line)] = true
		}
	}
	return func(line string) string {
		if line == "" || changed[line[0]] == nil {
			return line
		}
		alike := changed['-'][visible(line)] && changed['+'][visible(line)]
		end := len(strings.TrimRightFunc(line, unicode.IsSpace))
		var b strings.Builder
		for i, r := range line {
			switch {
			case invisible(r), alike && (r == '\t' || r == '\r'):
				b.WriteString(escape(r))
			case alike && i >= end:
				fmt.Fprintf(&b, `\x%02x`, r)
			case r == unicode.ReplacementChar && !strings.HasPrefix(line[i:], string(r)):
				b.WriteByte(line[i])
			default:
				b.WriteRune(r)
			}
		}
		return b.String()
	}
}
