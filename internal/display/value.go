package display

import (
	"strings"

	"jobledger/internal/pack"
	"jobledger/ledger"
)

// maxIndent is the depth at which the rest of a value is printed as JSON.
const maxIndent = 60

// nested prints a value as an indented outline, much as Salt does.
func (s *Screen) nested(indent string, v ledger.Value) {
	switch kind := pack.KindOf(v); {
	case fitsOneLine(v) || len(indent) > maxIndent:
		s.Linef("%s%s", indent, scalar(v))
	case kind == pack.Map:
		for key, value := range pack.Pairs(v) {
			s.entry(indent, scalar(key)+":", value)
		}
	case kind == pack.Array:
		for item := range pack.Items(v) {
			s.entry(indent, "-", item)
		}
	default:
		s.block(indent, pack.Text(v))
	}
}

func (s *Screen) entry(indent, label string, v ledger.Value) {
	if fitsOneLine(v) {
		s.Linef("%s%s %s", indent, label, scalar(v))
		return
	}
	s.Linef("%s%s", indent, label)
	s.nested(indent+"  ", v)
}

// block prints text that may have several lines.
func (s *Screen) block(indent, text string) {
	for line := range strings.Lines(text) {
		cells := strings.Split(strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r"), "\t")
		for i := range cells {
			cells[i] = Safe(cells[i])
		}
		s.Linef("%s%s", indent, strings.Join(cells, "\t"))
	}
}

func fitsOneLine(v ledger.Value) bool {
	for range pack.Pairs(v) {
		return false
	}
	for range pack.Items(v) {
		return false
	}
	return !strings.Contains(pack.Text(v), "\n")
}

func scalar(v ledger.Value) string {
	if text := pack.Text(v); text != "" {
		return Safe(text)
	}
	return v.String()
}
