package eventlog

import (
	"fmt"
	"slices"
	"sort"
	"sync"
)

// knownDamage is what readers have met.
type knownDamage struct {
	mu    sync.Mutex
	texts []string
	// gaps are the runs of sequences that no replica has, in order.
	gaps []gap
}

type gap struct{ first, last uint64 }

const maxDamage = 20

func (d *knownDamage) all() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	all := slices.Clone(d.texts)
	for _, g := range d.gaps[:min(len(d.gaps), maxDamage)] {
		all = append(all, span(g.first, g.last)+" gone from the stream")
	}
	return all
}

func (l *Log) noteDamage(damage error) {
	d := &l.damage
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.texts) < maxDamage && !slices.Contains(d.texts, damage.Error()) {
		d.texts = append(d.texts, damage.Error())
	}
}

// reaching returns the index of the first gap that ends at or after a sequence.
func (d *knownDamage) reaching(seq uint64) int {
	return sort.Search(len(d.gaps), func(i int) bool { return d.gaps[i].last >= seq })
}

func (d *knownDamage) lose(seq uint64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch i := d.reaching(seq - 1); {
	case i == len(d.gaps) || d.gaps[i].first > seq+1:
		d.gaps = slices.Insert(d.gaps, i, gap{seq, seq})
	case i+1 < len(d.gaps) && d.gaps[i+1].first == seq+1:
		d.gaps = slices.Replace(d.gaps, i, i+2, gap{d.gaps[i].first, d.gaps[i+1].last})
	default:
		d.gaps[i] = gap{min(d.gaps[i].first, seq), max(d.gaps[i].last, seq)}
	}
}

func (d *knownDamage) lost(seq uint64) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	i := d.reaching(seq)
	return i < len(d.gaps) && d.gaps[i].first <= seq
}

func (d *knownDamage) lostAfter(seq uint64) (n uint64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, g := range d.gaps[d.reaching(seq+1):] {
		n += g.last - max(g.first-1, seq)
	}
	return n
}

func (d *knownDamage) forget() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.texts, d.gaps = nil, nil
}

// span returns "event 5 is" or "events 5 to 9 are".
func span(first, last uint64) string {
	if first == last {
		return fmt.Sprintf("event %d is", first)
	}
	return fmt.Sprintf("events %d to %d are", first, last)
}
