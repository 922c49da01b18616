package result

import (
	"encoding/binary"
	"slices"

	"github.com/cespare/xxhash/v2"
)

// MarkWidth is the length of a mark, which is a short hash that stands for a state or a call.
const MarkWidth = 8

// A mark sorts as its text does. Equal marks confuse only the states of one minion, which
// could as well report anything else, so the hash need not withstand a forger.
type mark uint64

func markOf(kind string, parts ...string) mark {
	text := append(make([]byte, 0, 256), kind...)
	for _, part := range parts {
		text = append(append(text, 0), part...)
	}
	return mark(xxhash.Sum64(text))
}

func (m mark) String() string {
	return string(binary.BigEndian.AppendUint64(make([]byte, 0, MarkWidth), uint64(m)))
}

func skeletonOf(marks []mark) string {
	marks = slices.Compact(sortMarks(marks))
	skeleton := make([]byte, 0, MarkWidth*len(marks))
	for _, m := range marks {
		skeleton = binary.BigEndian.AppendUint64(skeleton, uint64(m))
	}
	return string(skeleton)
}

// sortMarks deals the marks out by their first byte. Hashes are spread evenly, so little is left to compare.
func sortMarks(marks []mark) []mark {
	var ends [256]int
	for _, m := range marks {
		ends[m>>56]++
	}
	start := 0
	for i, count := range ends {
		ends[i], start = start, start+count
	}
	sorted := make([]mark, len(marks))
	for _, m := range marks {
		sorted[ends[m>>56]] = m
		ends[m>>56]++
	}
	start = 0
	for _, end := range ends {
		if end-start > 1 {
			slices.Sort(sorted[start:end])
		}
		start = end
	}
	return sorted
}
