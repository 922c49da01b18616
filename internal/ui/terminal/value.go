package terminal

import (
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize"

	"jobledger/internal/encoding/msgpack"
	"jobledger/ledger"
)

// maxIndent is the depth at which the rest of a value is printed as JSON.
const maxIndent = 60

// Outline returns a value as the screen shows it, in safe lines of at most so many
// bytes, and whether that is all of it.
func Outline(v ledger.Value, most int) (text string, whole bool) {
	if msgpack.IsText(v) && len(v) > 2*most+8 {
		v = msgpack.FromText(msgpack.Text(v)[:2*most+1])
	}
	out := &capped{room: most}
	s := New(out)
	s.nested("", v)
	whole = s.Flush() == nil
	return strings.ToValidUTF8(out.text.String(), ""), whole
}

// Abridged returns a value in which each text has at most about so many bytes. A diff stays whole
// for longer, since every line of it matters.
func Abridged(v ledger.Value, most int) ledger.Value {
	if len(v) <= most {
		return v
	}
	var parts [][]byte
	switch msgpack.KindOf(v) {
	case msgpack.Map:
		for key, value := range msgpack.Pairs(v) {
			room := most
			if msgpack.Is(key, "diff") {
				room *= 8
			}
			parts = append(parts, key, Abridged(value, room))
		}
		return msgpack.MapOf(parts...)
	case msgpack.Array:
		for item := range msgpack.Items(v) {
			parts = append(parts, Abridged(item, most))
		}
		return msgpack.List(parts...)
	case msgpack.Str, msgpack.Bin:
		return msgpack.FromText(abridge(msgpack.Text(v), most))
	}
	return v
}

// abridge keeps both ends of a text, in whole lines where it has any. An error is mostly at the end.
func abridge(text string, most int) string {
	if len(text) <= most {
		return text
	}
	head, tail := text[:most/2], text[len(text)-most/2:]
	if end := strings.LastIndexByte(head, '\n'); end > 0 {
		head = head[:end]
	}
	if _, rest, _ := strings.Cut(tail, "\n"); rest != "" {
		tail = rest
	}
	head, tail = strings.ToValidUTF8(head, ""), strings.ToValidUTF8(tail, "")
	return fmt.Sprintf("%s\n… %s left out …\n%s", head, humanize.Bytes(uint64(len(text)-len(head)-len(tail))), tail)
}

type capped struct {
	text strings.Builder
	room int
}

func (c *capped) Write(b []byte) (int, error) {
	n, _ := c.text.Write(b[:min(len(b), c.room-c.text.Len())])
	if n < len(b) {
		return n, io.ErrShortWrite
	}
	return n, nil
}

// nested prints a value as an indented outline, much as Salt does.
func (s *Screen) nested(indent string, v ledger.Value) {
	switch kind := msgpack.KindOf(v); {
	case fitsOneLine(v) || len(indent) > maxIndent:
		s.scalarLine(indent, v)
	case kind == msgpack.Map:
		for key, value := range msgpack.Pairs(v) {
			s.entry(indent, scalar(key)+":", value)
		}
	case kind == msgpack.Array:
		for item := range msgpack.Items(v) {
			s.entry(indent, "-", item)
		}
	default:
		s.block(indent, msgpack.Text(v))
	}
}

func (s *Screen) entry(indent, label string, v ledger.Value) {
	if fitsOneLine(v) {
		s.scalarLine(indent+label+" ", v)
		return
	}
	s.Linef("%s%s", indent, label)
	s.nested(indent+"  ", v)
}

// scalarLine prints [scalar] after a safe prefix, without the copies that a large text cannot afford.
func (s *Screen) scalarLine(prefix string, v ledger.Value) {
	s.put(prefix)
	text := msgpack.Text(v)
	if text == "" {
		s.put(v.String())
	}
	for part := range safeParts(text) {
		s.put(part)
	}
	s.put("\n")
}

// block prints text that may have several lines.
func (s *Screen) block(indent, text string) {
	reveal := revealer(text)
	for line := range strings.Lines(text) {
		before := indent
		for cell := range strings.SplitSeq(strings.TrimSuffix(reveal(strings.TrimSuffix(line, "\n")), "\r"), "\t") {
			s.put(before)
			for part := range safeParts(cell) {
				s.put(part)
			}
			before = "\t"
		}
		s.put("\n")
	}
}

func fitsOneLine(v ledger.Value) bool {
	for range msgpack.Pairs(v) {
		return false
	}
	for range msgpack.Items(v) {
		return false
	}
	return !strings.Contains(msgpack.Text(v), "\n")
}

func scalar(v ledger.Value) string {
	if text := msgpack.Text(v); text != "" {
		return Safe(text)
	}
	return v.String()
}
