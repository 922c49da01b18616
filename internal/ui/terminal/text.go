// Package terminal prints the API's documents for people.
//
// What a minion or a user wrote reaches the screen only through [Safe], so it
// is always text and never a command to the terminal.
package terminal

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize/english"

	"jobledger/internal/encoding/msgpack"
	"jobledger/ledger"
)

// Safe returns s on one line, with control characters and bytes that are not
// UTF-8 written as Go escapes.
func Safe(s string) string {
	var b strings.Builder
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&b, `\x%02x`, s[0])
		case r < ' ' || r >= 0x7f && unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control):
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		default:
			b.WriteString(s[:size])
		}
		s = s[size:]
	}
	return b.String()
}

// Inline returns a value as one line that is not yet safe: text as it is, a
// list of texts with commas, and the rest as JSON.
func Inline(v ledger.Value) string {
	switch msgpack.KindOf(v) {
	case msgpack.Absent, msgpack.Null:
		return ""
	case msgpack.Str, msgpack.Bin:
		return msgpack.Text(v)
	case msgpack.Array:
		var items []string
		for item := range msgpack.Items(v) {
			items = append(items, Inline(item))
		}
		return strings.Join(items, ",")
	}
	return v.String()
}

// count returns "1 minion" or "2 minions".
func count(n int, noun string) string {
	return fmt.Sprint(n, " ", english.PluralWord(n, noun, noun+"s"))
}
