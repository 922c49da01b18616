package job

import (
	"strings"
	"unicode/utf8"

	"jobledger/internal/pack"
	"jobledger/ledger"
)

// maxBrief bounds the texts that the view keeps of what users wrote.
const maxBrief = 200

// clip returns s as short, valid text.
func clip(s string) string {
	s = strings.ToValidUTF8(s[:min(len(s), 2*maxBrief)], "\ufffd")
	if len(s) <= maxBrief {
		return s
	}
	end := maxBrief
	for !utf8.RuneStart(s[end]) {
		end--
	}
	return s[:end] + "…"
}

// brief renders the start of a job's arguments as Salt's command line takes them.
func brief(args ledger.Value) string {
	var b strings.Builder
	add := func(prefix string, v ledger.Value) {
		if b.Len() <= maxBrief {
			b.WriteString(" " + prefix + word(v))
		}
	}
	for arg := range pack.Items(args) {
		if !pack.IsTrue(pack.Get(arg, "__kwarg__")) {
			add("", arg)
			continue
		}
		for key, value := range pack.Pairs(arg) {
			if name := word(key); name != "__kwarg__" {
				add(name+"=", value)
			}
		}
	}
	return clip(strings.TrimPrefix(b.String(), " "))
}

func word(v ledger.Value) string { return clip(plainText(v)) }

// plainText returns text as it is, and any other value as JSON.
func plainText(v ledger.Value) string {
	if text := pack.Text(v); pack.IsText(v) && utf8.ValidString(text) {
		return text
	}
	return v.String()
}
