package msgpack

import (
	"iter"
	"math"
	"unsafe"
)

func first(b []byte) token {
	t, _, _ := next(b)
	return t
}

// KindOf returns the type of b.
func KindOf(b []byte) Kind { return first(b).kind }

// IsText reports whether b is a string or a byte string.
func IsText(b []byte) bool {
	kind := KindOf(b)
	return kind == Str || kind == Bin
}

// TextBytes is [Text] in the memory of b.
func TextBytes(b []byte) []byte {
	switch {
	case len(b) == 0:
		return nil
	case b[0]&0xe0 == 0xa0 && int(b[0]&0x1f) < len(b): // as nearly every key is
		return b[1:][:b[0]&0x1f]
	case b[0] == str8 && len(b) > 1 && int(b[1])+1 < len(b):
		return b[2:][:b[1]]
	}
	if t := first(b); t.kind == Str || t.kind == Bin {
		return t.bytes
	}
	return nil
}

// Text returns the content of a string or byte string, and "" for the rest. A large one shares
// the memory of b, as values do, so b must not change in place.
func Text(b []byte) string {
	const large = 1 << 20
	text := TextBytes(b)
	if len(text) >= large {
		return unsafe.String(&text[0], len(text))
	}
	return string(text)
}

// IsTrue reports whether b is the boolean true.
func IsTrue(b []byte) bool {
	t := first(b)
	return t.kind == Bool && t.bits == 1
}

// IsFalse reports whether b is the boolean false. Absent is not false.
func IsFalse(b []byte) bool {
	t := first(b)
	return t.kind == Bool && t.bits == 0
}

// IsNonzero reports whether b is a number other than zero.
func IsNonzero(b []byte) bool {
	t := first(b)
	return t.kind == Int && t.bits != 0 || t.kind == Float && math.Float64frombits(t.bits) != 0
}

// Items yields the elements of an array.
func Items(b []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		t, rest, _ := next(b)
		if t.kind != Array {
			return
		}
		for range t.children {
			var item []byte
			item, rest = cut(rest)
			if !yield(item) {
				return
			}
		}
	}
}

// Pairs yields the keys and values of a map, in order.
func Pairs(b []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		t, rest, _ := next(b)
		if t.kind != Map {
			return
		}
		for range t.children / 2 {
			var key, value []byte
			key, rest = cut(rest)
			value, rest = cut(rest)
			if !yield(key, value) {
				return
			}
		}
	}
}

// Get returns the value of a map's key, or nil. It shares b's memory.
func Get(b []byte, key string) []byte {
	for k, v := range Pairs(b) {
		if string(TextBytes(k)) == key {
			return v
		}
	}
	return nil
}

// Number returns an integer or a float as a float, and 0 for the rest.
func Number(b []byte) float64 {
	switch t := first(b); {
	case t.kind == Float:
		return math.Float64frombits(t.bits)
	case t.kind == Int && t.negative:
		return float64(int64(t.bits))
	case t.kind == Int:
		return float64(t.bits)
	}
	return 0
}

// Len returns the number of elements, entries or bytes in b, or 0 for a scalar.
func Len(b []byte) int {
	t := first(b)
	if t.kind == Map {
		return t.children / 2
	}
	return t.children + len(t.bytes)
}

// At returns the element of an array at index i, or nil.
func At(b []byte, i int) []byte {
	for item := range Items(b) {
		i--
		if i < 0 {
			return item
		}
	}
	return nil
}

// Is reports whether b is the given text, without copying it.
func Is(b []byte, text string) bool { return IsText(b) && string(TextBytes(b)) == text }
