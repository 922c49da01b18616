package job

import (
	"iter"
	"slices"
	"strings"
)

// scanner is what a search needs of the rows.
type scanner interface {
	Ascend(prefix, from string) iter.Seq[string]
	Descend(prefix, before string) iter.Seq[string]
}

// A seeker returns the greatest position of a set of jobs that is below a
// bound, or "" if there is none. An empty bound is above all. The bounds given
// to one seeker never rise.
type seeker func(below string) string

// after returns the least key that is greater than key.
func after(key string) string { return key + "\x00" }

// anyOf seeks among the jobs that have one of the terms.
func anyOf(rows scanner, terms ...term) seeker {
	type front struct{ prefix, at string }
	var fronts []front // by position, the greatest last
	advance := func(prefix, below string) {
		for at := range rows.Descend(prefix, below) {
			i, _ := slices.BinarySearchFunc(fronts, at, func(f front, at string) int { return strings.Compare(f.at, at) })
			fronts = slices.Insert(fronts, i, front{prefix, at})
			break
		}
	}
	return func(below string) string {
		for _, t := range terms {
			advance(t.prefix(), below)
		}
		terms = nil
		for len(fronts) > 0 {
			top := fronts[len(fronts)-1]
			if below == "" || top.at < below {
				return top.at
			}
			fronts = fronts[:len(fronts)-1]
			advance(top.prefix, below)
		}
		return ""
	}
}

// allOf yields the positions from below down to floor that every seeker has.
// Each seeker skips to where another stopped, so the cost follows the rarest
// set, not the history.
func allOf(seekers []seeker, below, floor string) iter.Seq[string] {
	return func(yield func(string) bool) {
		candidate, agreed := "", 0
		for i := 0; ; i++ {
			at := seekers[i%len(seekers)](below)
			if at == "" || at < floor {
				return
			}
			if at != candidate {
				candidate, agreed, below = at, 0, after(at)
			}
			if agreed++; agreed == len(seekers) {
				if below = at; !yield(at) {
					return
				}
			}
		}
	}
}
