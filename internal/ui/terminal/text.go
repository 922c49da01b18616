// Package terminal prints the API's documents for people.
//
// What a minion or a user wrote reaches the screen only through [Safe], so it
// is always text and never a command to the terminal.
package terminal

import (
	"fmt"
	"iter"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize/english"

	"jobledger/internal/encoding/msgpack"
	"jobledger/ledger"
)

// Safe returns s on one line, with control characters and bytes that are not
// UTF-8 written as Go escapes.
func Safe(s string) string {
	if safePrefix(s) == len(s) {
		return s
	}
	var b strings.Builder
	b.Grow(len(s) + len(s)/8)
	for part := range safeParts(s) {
		b.WriteString(part)
	}
	return b.String()
}

// safeParts yields [Safe] bit by bit, for a text that may be too large to copy.
func safeParts(s string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for s != "" {
			size := safePrefix(s)
			part := s[:size]
			if size == 0 {
				var r rune
				r, size = utf8.DecodeRuneInString(s)
				part = byteEscapes()[s[0]]
				if size > 1 {
					part = escape(r)
				}
			}
			if !yield(part) {
				return
			}
			s = s[size:]
		}
	}
}

// safePrefix returns the length of the start of s that needs no escapes.
func safePrefix(s string) int {
	for i, r := range s {
		if r < ' ' || r >= 0x7f && (unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control) || r == utf8.RuneError && !strings.HasPrefix(s[i:], "\ufffd")) {
			return i
		}
	}
	return len(s)
}

func escape(r rune) string { return strings.Trim(strconv.QuoteRuneToASCII(r), "'") }

var byteEscapes = sync.OnceValue(func() *[256]string {
	var all [256]string
	for b := range all {
		all[b] = fmt.Sprintf(`\x%02x`, b)
		if b < utf8.RuneSelf {
			all[b] = escape(rune(b))
		}
	}
	return &all
})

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
