package archive

import (
	"bytes"
	"crypto/sha256"
	"math"
	"slices"
	"sort"

	"jobledger/internal/storage/format"
	"jobledger/internal/storage/streams"
)

// An index is the sorted hashes of a segment's JIDs.
type index []byte

const hashWidth = 8

func hashOf(jid string) []byte {
	sum := sha256.Sum256([]byte(jid))
	return sum[:hashWidth]
}

func (x index) has(jid string) bool {
	hash := hashOf(jid)
	_, found := sort.Find(len(x)/hashWidth, func(i int) int { return bytes.Compare(hash, x[i*hashWidth:][:hashWidth]) })
	return found
}

// describe returns what a manifest says of a segment, and the segment's index.
func describe(s *format.Segment, stored []byte) (Segment, index) {
	d := Segment{
		First: s.First, Last: s.Last, Lost: s.Last - s.First + 1 - uint64(s.Len()), Object: streams.DescribeObject(stored),
		Fill: s.Fill(), Earliest: math.MaxInt64, Latest: math.MinInt64,
	}
	var hashes [][]byte
	seen := map[string]bool{"": true}
	for i := range s.Len() {
		if e := s.Head(i); e.PointsToObject() {
			d.Bodies = append(d.Bodies, e.Seq)
		}
		id := format.JIDOf(s.Subject(i))
		if seen[id] {
			continue
		}
		seen[id], hashes = true, append(hashes, hashOf(id))
		if j := JobOf(id); j.timed {
			d.Earliest, d.Latest = min(d.Earliest, j.time), max(d.Latest, j.time)
		} else {
			d.Named = true
		}
	}
	if d.Earliest > d.Latest {
		d.Earliest, d.Latest = 0, 0
	}
	slices.SortFunc(hashes, bytes.Compare)
	x := slices.Concat(hashes...)
	d.Index = streams.DescribeObject(x)
	return d, x
}
