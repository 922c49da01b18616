package job

import (
	"strings"
	"unicode/utf8"

	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/result"
	"jobledger/ledger"
)

// commandLine renders the start of a job's arguments as Salt's command line takes them.
func commandLine(args ledger.Value) string {
	var b strings.Builder
	add := func(prefix string, v ledger.Value) {
		if b.Len() <= result.MaxText {
			b.WriteString(" " + prefix + word(v))
		}
	}
	for arg := range msgpack.Items(args) {
		if !result.IsKeywords(arg) {
			add("", arg)
			continue
		}
		for key, value := range msgpack.Pairs(arg) {
			if name := word(key); name != result.KeywordsKey {
				add(name+"=", value)
			}
		}
	}
	return result.Truncate(strings.TrimPrefix(b.String(), " "))
}

func word(v ledger.Value) string { return result.Truncate(plainText(v)) }

// plainText returns text as it is, and any other value as JSON.
func plainText(v ledger.Value) string {
	if text := msgpack.Text(v); msgpack.IsText(v) && utf8.ValidString(text) {
		return text
	}
	return v.String()
}
