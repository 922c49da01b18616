package msgpack

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"unicode/utf8"
)

// FromJSON converts one JSON value with at most depth levels. Unlike
// encoding/json it keeps key order, tells 1 from 1.0, and accepts the bare NaN
// and Infinity that Python writes. An integer beyond 64 bits becomes a string,
// as it does in Salt. Markers mean nothing here; see [FromMarkedJSON].
func FromJSON(text []byte, depth int) ([]byte, error) {
	if !utf8.Valid(text) {
		return nil, errors.New("the JSON is not UTF-8")
	}
	p := parser{in: text, out: make([]byte, 0, len(text))}
	if err := p.value(depth); err != nil {
		return nil, err
	}
	p.skipSpace()
	if p.at < len(p.in) {
		return nil, p.want("the end")
	}
	return p.out, nil
}

type parser struct {
	in, out []byte
	at      int
}

func (p *parser) want(what string) error {
	if p.at >= len(p.in) {
		return fmt.Errorf("the JSON ends where %s should follow", what)
	}
	r, _ := utf8.DecodeRune(p.in[p.at:])
	return fmt.Errorf("the JSON has %q at byte %d, where %s should be", r, p.at+1, what)
}

func (p *parser) skipSpace() {
	for p.at < len(p.in) && (p.in[p.at] == ' ' || p.in[p.at] == '\n' || p.in[p.at] == '\t' || p.in[p.at] == '\r') {
		p.at++
	}
}

func (p *parser) take(word string) bool {
	p.skipSpace()
	if len(p.in)-p.at < len(word) || string(p.in[p.at:p.at+len(word)]) != word {
		return false
	}
	p.at += len(word)
	return true
}

func (p *parser) value(depth int) error {
	switch {
	case p.take(`"`):
		return p.text()
	case p.take("{"):
		return p.container(Map, "}", depth)
	case p.take("["):
		return p.container(Array, "]", depth)
	case p.take("null"):
		p.out = append(p.out, 0xc0)
	case p.take("false"):
		p.out = append(p.out, 0xc2)
	case p.take("true"):
		p.out = append(p.out, 0xc3)
	case p.take("NaN"):
		p.out = appendFloatBits(p.out, math.NaN())
	case p.take("Infinity"):
		p.out = appendFloatBits(p.out, math.Inf(1))
	case p.take("-Infinity"):
		p.out = appendFloatBits(p.out, math.Inf(-1))
	default:
		return p.number()
	}
	return nil
}

func (p *parser) container(kind Kind, end string, depth int) error {
	if depth == 0 {
		return ErrTooDeep
	}
	start, n := len(p.out), 0
	p.out = appendHeader(p.out, kind, math.MaxInt32)
	content := len(p.out)
	for ; !p.take(end); n++ {
		if n > 0 && !p.take(",") {
			return p.want("a comma or " + end)
		}
		if kind == Map {
			if err := p.key(); err != nil {
				return err
			}
		}
		if err := p.value(depth - 1); err != nil {
			return err
		}
	}
	// Shrinking the header moves the content, which only pays when that is small.
	if len(p.out)-content > math.MaxUint16 {
		binary.BigEndian.PutUint32(p.out[start+1:], uint32(n))
	} else {
		p.out = append(appendHeader(p.out[:start], kind, n), p.out[content:]...)
	}
	return nil
}

func (p *parser) key() error {
	if !p.take(`"`) {
		return p.want("a key in double quotes")
	}
	if err := p.text(); err != nil {
		return err
	}
	if !p.take(":") {
		return p.want("a colon")
	}
	return nil
}

// text converts a string whose opening quote has been taken.
func (p *parser) text() error {
	start, plain := p.at, true
	for ; p.at < len(p.in) && p.in[p.at] != '"'; p.at++ {
		if c := p.in[p.at]; c == '\\' {
			p.at++
			plain = false
		} else if c < ' ' {
			break
		}
	}
	if p.at >= len(p.in) || p.in[p.at] != '"' {
		return p.want("a closing quote")
	}
	p.at++
	if plain {
		p.out = append(appendHeader(p.out, Str, p.at-1-start), p.in[start:p.at-1]...)
		return nil
	}
	var s string
	if err := json.Unmarshal(p.in[start-1:p.at], &s); err != nil {
		return fmt.Errorf("the JSON string at byte %d: %w", start, err)
	}
	p.out = appendText(p.out, Str, s)
	return nil
}

func (p *parser) number() error {
	rest := p.in[p.at:]
	digits := rest[:len(rest)-len(bytes.TrimLeft(rest, "+-.0123456789Ee"))]
	if !json.Valid(digits) {
		return p.want("a value")
	}
	p.at += len(digits)
	s := string(digits)
	if bytes.ContainsAny(digits, ".Ee") {
		f, _ := strconv.ParseFloat(s, 64) // out of range is an infinity, as in Python
		p.out = appendFloatBits(p.out, f)
	} else if u, err := strconv.ParseUint(s, 10, 64); err == nil {
		p.out = appendUint(p.out, u)
	} else if i, err := strconv.ParseInt(s, 10, 64); err == nil {
		p.out = binary.BigEndian.AppendUint64(append(p.out, 0xd3), uint64(i))
	} else {
		p.out = appendText(p.out, Str, s)
	}
	return nil
}

func appendUint(dst []byte, u uint64) []byte {
	switch {
	case u <= math.MaxInt8:
		return append(dst, byte(u))
	case u <= math.MaxUint32:
		return binary.BigEndian.AppendUint32(append(dst, 0xce), uint32(u))
	}
	return binary.BigEndian.AppendUint64(append(dst, 0xcf), u)
}

func appendFloatBits(dst []byte, f float64) []byte {
	return binary.BigEndian.AppendUint64(append(dst, 0xcb), math.Float64bits(f))
}
