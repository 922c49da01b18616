package readiness

import (
	"maps"
	"slices"
	"sync"
)

// A Map holds one tracker for each kind of thing that is waited for. Unlike a
// tracker, it does not latch: a new kind makes it unsatisfied again.
type Map[K comparable] struct {
	mu      sync.Mutex
	budget  int
	live    map[string]*Tracker[K]
	spent   map[string]int
	removed map[string]bool
}

// NewMap returns a map whose kinds, and their keys, each have a budget of retries.
func NewMap[K comparable](budget int) *Map[K] {
	return &Map[K]{budget: budget, live: map[string]*Tracker[K]{}, spent: map[string]int{}, removed: map[string]bool{}}
}

// Get returns a kind's tracker, and creates it if need be. A removed kind has
// one that is always satisfied.
//
// The tombstone is checked under the same lock that creates. Otherwise a Remove
// in between would leave a tracker that nobody populates, blocking for ever.
func (m *Map[K]) Get(kind string) *Tracker[K] {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.removed[kind] {
		return &Tracker[K]{populated: true}
	}
	if m.live[kind] == nil {
		m.live[kind] = NewTracker[K](m.budget)
	}
	return m.live[kind]
}

// Has reports whether a kind is live.
func (m *Map[K]) Has(kind string) bool { return slices.Contains(m.Keys(), kind) }

// Keys returns the live kinds, sorted.
func (m *Map[K]) Keys() []string { return m.without(func(*Tracker[K]) bool { return false }) }

// Waiting returns the live kinds that are not satisfied, sorted.
func (m *Map[K]) Waiting() []string { return m.without((*Tracker[K]).Satisfied) }

// Satisfied reports whether every live tracker is.
func (m *Map[K]) Satisfied() bool { return len(m.Waiting()) == 0 }

// Populated reports whether every live tracker is.
func (m *Map[K]) Populated() bool { return len(m.without((*Tracker[K]).Populated)) == 0 }

func (m *Map[K]) without(test func(*Tracker[K]) bool) []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(m.live)), func(kind string) bool { return test(m.live[kind]) })
}

// Remove drops a kind for good, even one that was never live.
func (m *Map[K]) Remove(kind string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.remove(kind)
}

func (m *Map[K]) remove(kind string) {
	delete(m.live, kind)
	delete(m.spent, kind)
	m.removed[kind] = true
}

// TryCancel spends one of the kind's retries, removes the kind when they are
// used up, and reports whether it is removed.
func (m *Map[K]) TryCancel(kind string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.spent[kind]++
	if m.removed[kind] || exhausted(m.budget, m.spent[kind]) {
		m.remove(kind)
	}
	return m.removed[kind]
}
