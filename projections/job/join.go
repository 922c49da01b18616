package job

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"jobledger/internal/storage/rows/rowkey"
)

// scanner is what a search needs of the rows.
type scanner interface {
	Get(key string, into any) bool
	Ascend(prefix, from string) iter.Seq[string]
	Descend(prefix, before string) iter.Seq[string]
}

// A seeker returns the greatest position of a set of jobs that is below a
// bound, or "" if there is none. An empty bound is above all. The bounds given
// to one seeker never rise.
type seeker func(below string) string

// after returns the least key that is greater than key.
func after(key string) string { return key + "\x00" }

// A termScan is how far a seeker has come among the positions of one term. It has
// none above at, and none counts below floor.
type termScan struct{ prefix, at, floor string }

// top is above all positions.
const top = "\xff\xff"

// anyOf seeks among the jobs that have one of the terms.
func anyOf(rows scanner, terms ...term) seeker {
	scans := make([]termScan, len(terms))
	for i, t := range terms {
		scans[i].prefix = t.prefix()
	}
	return merge(rows, scans)
}

// during seeks among the jobs of some minions, each in a time of its own.
func during(rows scanner, tenures []Tenure) seeker {
	scans := make([]termScan, len(tenures))
	for i, t := range tenures {
		scans[i] = termScan{prefix: term{byMinion, t.Minion}.prefix(), floor: rowkey.Time(t.From)}
		if !t.Until.IsZero() {
			scans[i].at = rowkey.Time(t.Until)
		}
	}
	return merge(rows, scans)
}

// filtered seeks among the jobs of another seeker that pass a test.
func filtered(all seeker, keep func(jid string) bool) seeker {
	found := top
	return func(below string) string {
		if found < cmp.Or(below, top) { // all has been asked below this bound, and its bounds must not rise
			return found
		}
		for found = all(below); found != "" && !keep(found[rowkey.Width:]); {
			found = all(found)
		}
		return found
	}
}

// merge seeks in scans that have not been read yet: each ends before its at, if
// it has one. It reads no more of them than it must, so where most have the
// position that it is asked about, that costs one seek however many there are.
func merge(rows scanner, unread []termScan) seeker {
	var scans []termScan // by position, the greatest last
	return func(below string) string {
		below = cmp.Or(below, top)
		for {
			var f termScan
			switch n := len(scans); {
			case n > 0 && scans[n-1].at >= below:
				f, scans = scans[n-1], scans[:n-1]
			case n > 0 && (len(unread) == 0 || after(scans[n-1].at) == below):
				return scans[n-1].at
			case len(unread) > 0:
				f, unread = unread[0], unread[1:]
			default:
				return ""
			}
			for f.at = range rows.Descend(f.prefix, min(below, cmp.Or(f.at, top))) {
				if f.at >= f.floor {
					i, _ := slices.BinarySearchFunc(scans, f.at, func(f termScan, at string) int { return strings.Compare(f.at, at) })
					scans = slices.Insert(scans, i, f)
					if after(f.at) == below {
						return f.at
					}
				}
				break
			}
		}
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
