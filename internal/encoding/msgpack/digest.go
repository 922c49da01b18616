package msgpack

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"sync"
)

// Digest hashes what the values mean rather than how they were encoded: the
// width of a number, the order of a map's keys and whether text came as a
// string or as bytes make no difference. Absent and null are the same.
//
// Digests end up in subjects, so this function is part of the stored format.
func Digest(values ...[]byte) [sha256.Size]byte {
	d := digesters.Get().(*digester)
	for _, v := range values {
		d.add(v)
	}
	sum := sha256.Sum256(d.canon)
	if cap(d.canon) < 1<<20 {
		d.canon = d.canon[:0]
		digesters.Put(d)
	}
	return sum
}

// A digester builds a prefix-free form of values. Long strings and maps are
// replaced by their hashes, which keeps the work linear.
type digester struct {
	canon []byte
	// entries are those of the maps that are under way, the innermost last.
	entries []entry
}

// An entry is a part of canon. Its first eight bytes settle most comparisons.
type entry struct {
	lead     uint64
	from, to int
}

var digesters = sync.Pool{New: func() any { return new(digester) }}

// maxPlain is the longest string that is not replaced by its hash.
const maxPlain = 256

var emptyDigest = sha256.Sum256(nil)

// add appends the form of b's first value, and returns what follows that.
func (d *digester) add(b []byte) (rest []byte) {
	if len(b) > 0 && b[0]&0xe0 == 0xa0 && int(b[0]&0x1f) < len(b) { // the commonest, with less work
		n := b[0] & 0x1f
		d.canon = append(append(d.canon, byte(Str), 0, n), b[1:1+n]...)
		return b[1+n:]
	}
	t, rest, _ := next(b)
	t.normalize()
	d.canon = binary.AppendUvarint(append(d.canon, byte(t.kind), byte(t.ext)), t.bits+uint64(t.children+len(t.bytes)))

	switch {
	case t.kind == Map:
		return d.addMap(rest, t.children/2)
	case len(t.bytes) > maxPlain:
		sum := sha256.Sum256(t.bytes)
		d.canon = append(d.canon, sum[:]...)
		return rest
	}
	d.canon = append(d.canon, t.bytes...)
	for range t.children {
		rest = d.add(rest)
	}
	return rest
}

func (d *digester) addMap(b []byte, n int) (rest []byte) {
	if n == 0 {
		d.canon = append(d.canon, emptyDigest[:]...)
		return b
	}
	start, outer := len(d.canon), len(d.entries)
	d.entries = slices.Grow(d.entries, n)
	for range n {
		from := len(d.canon)
		b = d.add(d.add(b))
		var lead [8]byte
		copy(lead[:], d.canon[from:])
		d.entries = append(d.entries, entry{binary.BigEndian.Uint64(lead[:]), from, len(d.canon)})
	}
	entries := d.entries[outer:]
	slices.SortFunc(entries, func(x, y entry) int {
		if x.lead != y.lead {
			return cmp.Compare(x.lead, y.lead)
		}
		return bytes.Compare(d.canon[x.from:x.to], d.canon[y.from:y.to])
	})
	d.canon, d.entries = d.appendHash(d.canon[:start], entries), d.entries[:outer]
	return b
}

// appendHash hashes entries in their order. Many small writes are slow, so they are gathered.
func (d *digester) appendHash(dst []byte, entries []entry) []byte {
	h, gathered := sha256.New(), make([]byte, 0, 512)
	for _, e := range entries {
		text := d.canon[e.from:e.to]
		if len(gathered)+len(text) <= cap(gathered) {
			gathered = append(gathered, text...)
			continue
		}
		h.Write(gathered)
		h.Write(text)
		gathered = gathered[:0]
	}
	h.Write(gathered)
	return h.Sum(dst)
}
