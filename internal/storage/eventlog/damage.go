package eventlog

import (
	"fmt"
	"slices"
	"sort"
	"sync"
)

// findings are the damage that readers have met.
type findings struct {
	mu    sync.Mutex
	texts []string
	// gaps are the runs of sequences that no replica has, in order.
	gaps []gap
}

type gap struct{ first, last uint64 }

const maxFindings = 20

func (f *findings) all() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	all := slices.Clone(f.texts)
	for _, g := range f.gaps[:min(len(f.gaps), maxFindings)] {
		all = append(all, span(g.first, g.last)+" gone from the stream")
	}
	return all
}

func (l *Log) met(damage error) {
	f := &l.findings
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.texts) < maxFindings && !slices.Contains(f.texts, damage.Error()) {
		f.texts = append(f.texts, damage.Error())
	}
}

// reaching returns the index of the first gap that ends at or after a sequence.
func (f *findings) reaching(seq uint64) int {
	return sort.Search(len(f.gaps), func(i int) bool { return f.gaps[i].last >= seq })
}

func (f *findings) lose(seq uint64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch i := f.reaching(seq - 1); {
	case i == len(f.gaps) || f.gaps[i].first > seq+1:
		f.gaps = slices.Insert(f.gaps, i, gap{seq, seq})
	case i+1 < len(f.gaps) && f.gaps[i+1].first == seq+1:
		f.gaps = slices.Replace(f.gaps, i, i+2, gap{f.gaps[i].first, f.gaps[i+1].last})
	default:
		f.gaps[i] = gap{min(f.gaps[i].first, seq), max(f.gaps[i].last, seq)}
	}
}

func (f *findings) lost(seq uint64) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	i := f.reaching(seq)
	return i < len(f.gaps) && f.gaps[i].first <= seq
}

func (f *findings) lostAfter(seq uint64) (n uint64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, g := range f.gaps[f.reaching(seq+1):] {
		n += g.last - max(g.first-1, seq)
	}
	return n
}

func (f *findings) forget() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.texts, f.gaps = nil, nil
}

// span returns "event 5 is" or "events 5 to 9 are".
func span(first, last uint64) string {
	if first == last {
		return fmt.Sprintf("event %d is", first)
	}
	return fmt.Sprintf("events %d to %d are", first, last)
}
