package job

import (
	"strings"
	"unicode/utf8"

	"jobledger/internal/encoding/msgpack"
	"jobledger/ledger"
)

// maxText bounds the texts that the view keeps of what users wrote.
const maxText = 200

// truncate returns s as short, valid text.
func truncate(s string) string {
	s = strings.ToValidUTF8(s[:min(len(s), 2*maxText)], "\ufffd")
	if len(s) <= maxText {
		return s
	}
	end := maxText
	for !utf8.RuneStart(s[end]) {
		end--
	}
	return s[:end] + "…"
}

// commandLine renders the start of a job's arguments as Salt's command line takes them.
func commandLine(args ledger.Value) string {
	var b strings.Builder
	add := func(prefix string, v ledger.Value) {
		if b.Len() <= maxText {
			b.WriteString(" " + prefix + word(v))
		}
	}
	for arg := range msgpack.Items(args) {
		if !msgpack.IsTrue(msgpack.Get(arg, "__kwarg__")) {
			add("", arg)
			continue
		}
		for key, value := range msgpack.Pairs(arg) {
			if name := word(key); name != "__kwarg__" {
				add(name+"=", value)
			}
		}
	}
	return truncate(strings.TrimPrefix(b.String(), " "))
}

func word(v ledger.Value) string { return truncate(plainText(v)) }

// plainText returns text as it is, and any other value as JSON.
func plainText(v ledger.Value) string {
	if text := msgpack.Text(v); msgpack.IsText(v) && utf8.ValidString(text) {
		return text
	}
	return v.String()
}
