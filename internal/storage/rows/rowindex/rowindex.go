// Package rowindex joins indexes. An index lists positions under a prefix, and a
// search goes down them, so the newest come first where a position starts with a time.
package rowindex

import (
	"cmp"
	"iter"
	"slices"
	"strings"
)

// Rows are what a search reads.
type Rows interface {
	Descend(prefix, before string) iter.Seq[string]
}

// A Seeker returns the greatest position of a set that is below a
// bound, or "" if there is none. An empty bound is above all. The bounds given
// to one seeker never rise.
type Seeker func(below string) string

// After returns the least key that is greater than key.
func After(key string) string { return key + "\x00" }

// A Range is the positions under a Prefix, from Floor to before Below. Either may be empty.
type Range struct{ Prefix, Floor, Below string }

// top is above all positions.
const top = "\xff\xff"

// Filtered seeks among the positions of another seeker that pass a test.
func Filtered(all Seeker, keep func(position string) bool) Seeker {
	found := top
	return func(below string) string {
		if found < cmp.Or(below, top) { // all has been asked below this bound, and its bounds must not rise
			return found
		}
		for found = all(below); found != "" && !keep(found); {
			found = all(found)
		}
		return found
	}
}

// AnyOf seeks among the positions of some ranges. It reads no more of them than it must, so
// where most have the position that it is asked about, that costs one seek however many there are.
func AnyOf(rows Rows, unread []Range) Seeker {
	// Once a range has been read, Below is its greatest position that is left.
	var read []Range // the greatest last
	return func(below string) string {
		below = cmp.Or(below, top)
		for {
			var r Range
			switch n := len(read); {
			case n > 0 && read[n-1].Below >= below:
				r, read = read[n-1], read[:n-1]
			case n > 0 && (len(unread) == 0 || After(read[n-1].Below) == below):
				return read[n-1].Below
			case len(unread) > 0:
				r, unread = unread[0], unread[1:]
			default:
				return ""
			}
			for r.Below = range rows.Descend(r.Prefix, min(below, cmp.Or(r.Below, top))) {
				if r.Below >= r.Floor {
					i, _ := slices.BinarySearchFunc(read, r.Below, func(r Range, at string) int { return strings.Compare(r.Below, at) })
					read = slices.Insert(read, i, r)
					if After(r.Below) == below {
						return r.Below
					}
				}
				break
			}
		}
	}
}

// Both seeks among the positions that two seekers have.
func Both(a, b Seeker) Seeker {
	return func(below string) string {
		for at := range AllOf([]Seeker{a, b}, below, "") {
			return at
		}
		return ""
	}
}

// AllOf yields the positions from below down to floor that every seeker has.
// Each seeker skips to where another stopped, so the cost follows the rarest
// set, not the history.
func AllOf(seekers []Seeker, below, floor string) iter.Seq[string] {
	return func(yield func(string) bool) {
		candidate, agreed := "", 0
		for i := 0; ; i++ {
			at := seekers[i%len(seekers)](below)
			if at == "" || at < floor {
				return
			}
			if at != candidate {
				candidate, agreed, below = at, 0, After(at)
			}
			agreed++
			if agreed == len(seekers) {
				// The first seeker proposes, so that the others need only agree.
				below, i = at, -1
				if !yield(at) {
					return
				}
			}
		}
	}
}
