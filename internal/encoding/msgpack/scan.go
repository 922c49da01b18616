// Package msgpack works on msgpack values in their encoded form, so that nothing
// is lost to a trip through Go's types: not bytes, key types, key order or NaN.
//
// A value from outside must pass [Check] first. The other functions read a
// malformed or empty value as an absent one.
package msgpack

import (
	"errors"
	"fmt"
	"math"
)

// Kind is the type of a value.
type Kind uint8

// The kinds of value. Absent is the kind of an empty slice.
const (
	Absent Kind = iota
	Null
	Bool
	Int
	Float
	Str
	Bin
	Array
	Map
	Ext
)

// Nil is the whole encoding of null.
const Nil = 0xc0

// ErrTooDeep reports a value that nests further than its caller allows.
var ErrTooDeep = errors.New("nested too deeply")

var errShort = errors.New("msgpack ends in the middle of a value")

// A token is a whole scalar, or the header of an array or a map.
type token struct {
	kind     Kind
	negative bool   // bits holds an int64, not a uint64
	ext      int8   // the type of an Ext
	bits     uint64 // the value of a Bool, Int or Float
	children int    // values that follow: two for each entry of a map
	bytes    []byte // the content of a Str, Bin or Ext
}

// next reads one token. It never reports more children than there are bytes
// left, so a count is safe to allocate by.
func next(b []byte) (token, []byte, error) {
	if len(b) == 0 {
		return token{}, nil, errShort
	}
	lead, b := b[0], b[1:]
	switch {
	case lead <= 0x7f:
		return token{kind: Int, bits: uint64(lead)}, b, nil
	case lead <= 0x8f:
		return sized(Map, uint64(lead&0x0f), b)
	case lead <= 0x9f:
		return sized(Array, uint64(lead&0x0f), b)
	case lead <= 0xbf:
		return sized(Str, uint64(lead&0x1f), b)
	case lead >= 0xe0:
		return token{kind: Int, negative: true, bits: uint64(int8(lead))}, b, nil
	case lead == Nil:
		return token{kind: Null}, b, nil
	case lead == 0xc1:
		return token{}, nil, errors.New("byte 0xc1 is not msgpack")
	case lead <= 0xc3:
		return token{kind: Bool, bits: uint64(lead & 1)}, b, nil
	case lead >= 0xd4 && lead <= 0xd8:
		return sized(Ext, 1<<(lead-0xd4), b)
	}

	form := forms[lead]
	if len(b) < form.width {
		return token{}, nil, errShort
	}
	var n uint64
	for _, c := range b[:form.width] {
		n = n<<8 | uint64(c)
	}
	b = b[form.width:]
	switch {
	case lead == 0xca:
		return token{kind: Float, bits: math.Float64bits(float64(math.Float32frombits(uint32(n))))}, b, nil
	case lead >= 0xd0 && lead <= 0xd3:
		shift := 64 - 8*form.width
		signed := int64(n<<shift) >> shift
		return token{kind: Int, negative: signed < 0, bits: uint64(signed)}, b, nil
	case form.kind == Int || form.kind == Float:
		return token{kind: form.kind, bits: n}, b, nil
	}
	return sized(form.kind, n, b)
}

// forms gives, by lead byte, the width of the number or length that follows.
var forms = [256]struct {
	kind  Kind
	width int
}{
	0xc4: {Bin, 1}, 0xc5: {Bin, 2}, 0xc6: {Bin, 4},
	0xc7: {Ext, 1}, 0xc8: {Ext, 2}, 0xc9: {Ext, 4},
	0xca: {Float, 4}, 0xcb: {Float, 8},
	0xcc: {Int, 1}, 0xcd: {Int, 2}, 0xce: {Int, 4}, 0xcf: {Int, 8},
	0xd0: {Int, 1}, 0xd1: {Int, 2}, 0xd2: {Int, 4}, 0xd3: {Int, 8},
	0xd9: {Str, 1}, 0xda: {Str, 2}, 0xdb: {Str, 4},
	0xdc: {Array, 2}, 0xdd: {Array, 4},
	0xde: {Map, 2}, 0xdf: {Map, 4},
}

func sized(kind Kind, n uint64, b []byte) (token, []byte, error) {
	switch kind {
	case Map:
		n *= 2
	case Ext:
		n++
	}
	if n > uint64(len(b)) {
		return token{}, nil, errShort
	}
	switch kind {
	case Array, Map:
		return token{kind: kind, children: int(n)}, b, nil
	case Ext:
		return token{kind: kind, ext: int8(b[0]), bytes: b[1:n]}, b[n:], nil
	}
	return token{kind: kind, bytes: b[:n]}, b[n:], nil
}

// shorts gives, by lead byte, the size and the children of each token that needs no
// more to tell them, and else zeros. Most are such, and skipping is most of the work.
var shorts = func() (table [256]struct{ size, children uint8 }) {
	for lead := range table {
		b := append([]byte{byte(lead)}, make([]byte, 32)...)
		if t, rest, err := next(b); err == nil && (forms[lead].width == 0 || t.kind == Int || t.kind == Float) {
			table[lead].size, table[lead].children = uint8(len(b)-len(rest)), uint8(t.children)
		}
	}
	return table
}()

const str8 = 0xd9

// cut splits the first value off b.
func cut(b []byte) (value, rest []byte) {
	n := 0
	for left := 1; left > 0; left-- {
		if n >= len(b) {
			return nil, nil
		}
		if short := shorts[b[n]]; short.size > 0 {
			n, left = n+int(short.size), left+int(short.children)
		} else if b[n] == str8 && n+1 < len(b) {
			n += 2 + int(b[n+1])
		} else if t, after, err := next(b[n:]); err == nil {
			n, left = len(b)-len(after), left+t.children
		} else {
			return nil, nil
		}
	}
	if n > len(b) {
		return nil, nil
	}
	return b[:n:n], b[n:]
}

// Check returns nil if b is exactly one value with at most depth levels of
// arrays and maps.
func Check(b []byte, depth int) error {
	rest, err := check(b, depth)
	if err == nil && len(rest) > 0 {
		return fmt.Errorf("%d bytes follow the msgpack value", len(rest))
	}
	return err
}

func check(b []byte, depth int) ([]byte, error) {
	t, b, err := next(b)
	if err != nil {
		return nil, err
	}
	if depth == 0 && (t.kind == Array || t.kind == Map) {
		return nil, ErrTooDeep
	}
	for range t.children {
		if size := scalarSize(b); size > 0 {
			b = b[size:]
		} else if b, err = check(b, depth-1); err != nil {
			return nil, err
		}
	}
	return b, nil
}

// scalarSize returns the size of the first value if that is a whole scalar of the common forms, and else 0.
func scalarSize(b []byte) int {
	if len(b) < 2 || b[0]&0xe0 == 0x80 {
		return 0
	}
	size := int(shorts[b[0]].size)
	if b[0] == str8 {
		size = 2 + int(b[1])
	}
	if size > len(b) {
		return 0
	}
	return size
}
