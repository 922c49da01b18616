package msgpack

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"math"
	"slices"
)

// Digest hashes what the values mean rather than how they were encoded: the
// width of a number, the order of a map's keys and whether text came as a
// string or as bytes make no difference. Absent and null are the same.
//
// Digests end up in subjects, so this function is part of the stored format.
func Digest(values ...[]byte) [sha256.Size]byte {
	var canon []byte
	for _, v := range values {
		canon, _ = appendCanonical(canon, v)
	}
	return sha256.Sum256(canon)
}

// appendCanonical appends a prefix-free form of b's first value. Long strings
// and maps are replaced by their hashes, which keeps the work linear.
func appendCanonical(dst, b []byte) (out, rest []byte) {
	t, rest, _ := next(b)
	switch t.kind {
	case Absent:
		t.kind = Null
	case Bin:
		t.kind = Str
	case Float:
		if math.IsNaN(math.Float64frombits(t.bits)) {
			t.bits = math.MaxUint64
		}
	}
	if t.negative {
		t.ext = -1
	}
	dst = append(dst, byte(t.kind), byte(t.ext))
	dst = binary.AppendUvarint(dst, t.bits+uint64(t.children+len(t.bytes)))

	switch {
	case t.kind == Map:
		return appendCanonicalMap(dst, rest, t.children/2)
	case len(t.bytes) > 256:
		sum := sha256.Sum256(t.bytes)
		return append(dst, sum[:]...), rest
	}
	dst = append(dst, t.bytes...)
	for range t.children {
		dst, rest = appendCanonical(dst, rest)
	}
	return dst, rest
}

func appendCanonicalMap(dst, b []byte, n int) (out, rest []byte) {
	type span struct{ from, to int }
	start, entries := len(dst), make([]span, n)
	for i := range entries {
		from := len(dst)
		dst, b = appendCanonical(dst, b)
		dst, b = appendCanonical(dst, b)
		entries[i] = span{from, len(dst)}
	}
	slices.SortFunc(entries, func(x, y span) int { return bytes.Compare(dst[x.from:x.to], dst[y.from:y.to]) })
	h := sha256.New()
	for _, e := range entries {
		h.Write(dst[e.from:e.to])
	}
	return h.Sum(dst[:start]), b
}
