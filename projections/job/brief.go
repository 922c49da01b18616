package job

import (
	"strings"
	"unicode/utf8"

	"jobledger/internal/pack"
	"jobledger/ledger"
)

// maxBrief bounds the texts that the view keeps of what users wrote.
const maxBrief = 200

func clip(s string) string {
	if len(s) <= maxBrief {
		return s
	}
	end := maxBrief
	for end > maxBrief-utf8.UTFMax && !utf8.RuneStart(s[end]) {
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

func word(v ledger.Value) string {
	if text := pack.Text(v); pack.IsText(v) && utf8.ValidString(text) {
		return clip(text)
	}
	return clip(v.String())
}
