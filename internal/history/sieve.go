package history

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/charlievieth/strcase/bytcase"
)

// A sieve rules out the messages that cannot have a text in any case, without decoding them.
type sieve struct {
	// number is set if the text is an integer.
	text, number []byte
	// folded is the longest part of the text that is ASCII, with the bit set that makes letters small.
	folded, scratch []byte
}

func sieveOf(text string) *sieve {
	if key, _, _ := strings.Cut(text, "="); key != "" { // a keyword is stored apart from its value
		text = key
	}
	parts := append(strings.FieldsFunc(text, func(r rune) bool { return r > unicode.MaxASCII }), "")
	longest := slices.MaxFunc(parts, func(a, b string) int { return cmp.Compare(len(a), len(b)) })
	s := &sieve{text: []byte(text), folded: fold(nil, []byte(longest))}
	if n, err := strconv.ParseUint(text, 10, 64); err == nil { // in whichever width, it ends in these bytes
		s.number = bytes.TrimLeft(binary.BigEndian.AppendUint64(nil, n), "\x00")
	}
	return s
}

// mayHave goes by that part if it is long enough to be rare. Folding all of Unicode takes several times as long.
func (s *sieve) mayHave(data []byte) bool {
	if s.number != nil && bytes.Contains(data, s.number) {
		return true
	} else if len(s.folded) < min(len(s.text), 4) {
		return bytcase.Contains(data, s.text)
	}
	s.scratch = fold(s.scratch, data)
	return bytes.Contains(s.scratch, s.folded)
}

func fold(into, data []byte) []byte {
	into = slices.Grow(into[:0], len(data))[:len(data)]
	whole := len(data) &^ 7
	for i := 0; i < whole; i += 8 {
		binary.NativeEndian.PutUint64(into[i:], binary.NativeEndian.Uint64(data[i:])|0x2020202020202020)
	}
	for i := whole; i < len(data); i++ {
		into[i] = data[i] | 0x20
	}
	return into
}
