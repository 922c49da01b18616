package msgpack

import (
	"math"
	"math/bits"

	"github.com/cespare/xxhash/v2"
)

// Fingerprint is equal for the values whose [Digest] is, and takes a quarter of the time.
// Others have equal ones only by a rare chance, or if somebody has made them so.
func Fingerprint(values ...[]byte) (sum uint64) {
	for _, v := range values {
		own, _ := fingerprint(v)
		sum = mix(sum, own)
	}
	return sum
}

func fingerprint(b []byte) (sum uint64, rest []byte) {
	if size := scalarSize(b); size > 0 && (b[0]&0xe0 == 0xa0 || b[0] == str8) { // the commonest, with less work
		return xxhash.Sum64(TextBytes(b)), b[size:]
	}
	t, rest, _ := next(b)
	if t.kind == Str || t.kind == Bin {
		return xxhash.Sum64(t.bytes), rest
	}
	t.normalize()
	sum = mix(mix(uint64(t.kind), uint64(t.ext)), t.bits+uint64(t.children))
	var key, value uint64
	switch t.kind {
	case Ext:
		sum = mix(sum, xxhash.Sum64(t.bytes))
	case Array:
		for range t.children {
			value, rest = fingerprint(rest)
			sum = mix(sum, value)
		}
	case Map:
		for range t.children / 2 {
			key, rest = fingerprint(rest)
			value, rest = fingerprint(rest)
			sum += mix(key, value) // in any order
		}
	}
	return sum, rest
}

// mix depends on every bit of both numbers, and on their order. Its last steps are those of SplitMix64.
func mix(a, b uint64) uint64 {
	const golden = 0x9e3779b97f4a7c15
	x := bits.RotateLeft64((a+golden)*golden, 31) ^ b
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// normalize takes out of a token what only its encoding has put there.
func (t *token) normalize() {
	switch {
	case t.kind == Absent:
		t.kind = Null
	case t.kind == Bin:
		t.kind = Str
	case t.kind == Float && math.IsNaN(math.Float64frombits(t.bits)):
		t.bits = math.MaxUint64
	case t.negative:
		t.ext = -1
	}
}
