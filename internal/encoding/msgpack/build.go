package msgpack

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"maps"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/vmihailenco/msgpack/v5"
)

// Marshal encodes a Go value. Structs go by their json tags, and a string that
// is not UTF-8 becomes a byte string, which every msgpack reader can decode.
func Marshal(v any) ([]byte, error) {
	var buf bytes.Buffer
	enc := msgpack.GetEncoder()
	defer msgpack.PutEncoder(enc)
	enc.Reset(&buf)
	enc.SetCustomStructTag("json")
	enc.SetSortMapKeys(true)
	enc.UseCompactInts(true)
	if err := enc.Encode(v); err != nil {
		return nil, err
	}
	return retypeBrokenText(buf.Bytes())
}

// Unmarshal decodes a checked value into a Go value, as [Marshal] encodes it.
func Unmarshal(b []byte, into any) error {
	dec := msgpack.GetDecoder()
	defer msgpack.PutDecoder(dec)
	dec.Reset(bytes.NewReader(b))
	dec.SetCustomStructTag("json")
	return dec.Decode(into)
}

// A Sorted map is encoded in the order of its keys, so that equal maps give
// equal bytes.
type Sorted[K ~string, V any] map[K]V

// EncodeMsgpack implements [msgpack.CustomEncoder].
func (m Sorted[K, V]) EncodeMsgpack(enc *msgpack.Encoder) error {
	err := enc.EncodeMapLen(len(m))
	for _, key := range slices.Sorted(maps.Keys(m)) {
		err = cmp.Or(err, enc.EncodeString(string(key)), enc.Encode(m[key]))
	}
	return err
}

func retypeBrokenText(b []byte) ([]byte, error) {
	var out []byte
	copied := 0
	for rest := b; len(rest) > 0; {
		size, text := int(shorts[rest[0]].size), 0
		if rest[0] == str8 && len(rest) > 1 {
			size, text = 2+int(rest[1]), 2
		} else if rest[0]&0xe0 == 0xa0 {
			text = 1
		}
		if size > 0 && size <= len(rest) && (text == 0 || startsWithASCII(rest[text:], size-text)) {
			rest = rest[size:]
			continue
		}
		t, after, err := next(rest)
		if err != nil {
			return nil, err
		}
		if t.kind == Str && !utf8.Valid(t.bytes) {
			out = append(out, b[copied:len(b)-len(rest)]...)
			out = append(appendHeader(out, Bin, len(t.bytes)), t.bytes...)
			copied = len(b) - len(after)
		}
		rest = after
	}
	if out == nil {
		return b, nil
	}
	return append(out, b[copied:]...), nil
}

// startsWithASCII tests n bytes a word at a time. It may say no of the last few bytes of b, whatever they are.
func startsWithASCII(b []byte, n int) bool {
	if len(b) < n+8 {
		return false
	}
	var all uint64
	for ; n >= 8; n, b = n-8, b[8:] {
		all |= binary.LittleEndian.Uint64(b)
	}
	all |= binary.LittleEndian.Uint64(b) & (1<<(8*n) - 1)
	return all&0x8080808080808080 == 0
}

// appendHeader appends the shortest header of a Str, Bin, Array, Map or Ext of
// length n.
func appendHeader(dst []byte, kind Kind, n int) []byte {
	h := headers[kind]
	switch {
	case n < h.fixedBelow:
		return append(dst, h.fixed|byte(n))
	case n <= math.MaxUint8 && h.lead8 != 0:
		return append(dst, h.lead8, byte(n))
	case n <= math.MaxUint16:
		return binary.BigEndian.AppendUint16(append(dst, h.lead16), uint16(n))
	}
	return binary.BigEndian.AppendUint32(append(dst, h.lead16+1), uint32(n))
}

var headers = [...]struct {
	fixedBelow           int
	fixed, lead8, lead16 byte
}{
	Str:   {32, 0xa0, 0xd9, 0xda},
	Bin:   {0, 0, 0xc4, 0xc5},
	Array: {16, 0x90, 0, 0xdc},
	Map:   {16, 0x80, 0, 0xde},
	Ext:   {0, 0, 0xc7, 0xc8},
}

func appendText(dst []byte, kind Kind, s string) []byte {
	return append(appendHeader(dst, kind, len(s)), s...)
}

// FromText encodes s as a string, or as a byte string if it is not UTF-8.
func FromText(s string) []byte {
	if utf8.ValidString(s) {
		return appendText(nil, Str, s)
	}
	return appendText(nil, Bin, s)
}

// FromBytes encodes b as a byte string.
func FromBytes(b []byte) []byte { return append(appendHeader(nil, Bin, len(b)), b...) }

// FromBool encodes v.
func FromBool(v bool) []byte {
	if v {
		return []byte{0xc3}
	}
	return []byte{0xc2}
}

// List returns the array of the encoded items.
func List(items ...[]byte) []byte {
	return slices.Concat(append([][]byte{appendHeader(nil, Array, len(items))}, items...)...)
}

// Rewrite returns a copy of the map b in which each value is what edit returns
// for it. An entry for which edit returns nil is left out.
func Rewrite(b []byte, edit func(key string, value []byte) []byte) []byte {
	parts := [][]byte{nil}
	for k, v := range Pairs(b) {
		v = edit(Text(k), v)
		if v != nil {
			parts = append(parts, k, v)
		}
	}
	parts[0] = appendHeader(nil, Map, len(parts)/2)
	return slices.Concat(parts...)
}

// Only returns a copy of the map b with just the given keys.
func Only(b []byte, keys ...string) []byte {
	return Rewrite(b, func(key string, value []byte) []byte {
		if slices.Contains(keys, key) {
			return value
		}
		return nil
	})
}

// Set returns a copy of the map b in which key has the given value, in its old
// place or else last. A nil value removes the key; a nil b is an empty map.
func Set(b []byte, key string, value []byte) []byte {
	found := false
	out := Rewrite(b, func(k string, v []byte) []byte {
		if k != key {
			return v
		}
		found = true
		return value
	})
	if found || value == nil {
		return out
	}
	t, entries, _ := next(out)
	return slices.Concat(appendHeader(nil, Map, t.children/2+1), entries, FromText(key), value)
}

// MapOf returns the map of the encoded keys and values, which alternate.
func MapOf(entries ...[]byte) []byte {
	return slices.Concat(append([][]byte{appendHeader(nil, Map, len(entries)/2)}, entries...)...)
}

// Retext encodes s as the same kind of text as like.
func Retext(like []byte, s string) []byte {
	if KindOf(like) == Bin {
		return appendText(nil, Bin, s)
	}
	return FromText(s)
}
