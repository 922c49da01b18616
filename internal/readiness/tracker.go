// Package readiness waits for sets of things to happen. All of it is safe for
// concurrent use.
package readiness

import "sync"

// A Tracker waits for a set of keys. Once satisfied it stays so, frees what it
// holds, and ignores every call.
type Tracker[K comparable] struct {
	mu        sync.Mutex
	budget    int
	keys      map[K]entry
	pending   int
	populated bool
}

type entry struct {
	expected, met bool // a cancelled key is met
	spent         int
}

func (e entry) pending() bool { return e.expected && !e.met }

// NewTracker returns a tracker whose keys each have a budget of retries; see
// [Tracker.TryCancelExpect].
func NewTracker[K comparable](budget int) *Tracker[K] {
	return &Tracker[K]{budget: budget, keys: map[K]entry{}}
}

// update edits one key's entry. It reports false, and does nothing, once the
// key cannot matter any more.
func (t *Tracker[K]) update(key K, edit func(*entry)) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	e := t.keys[key]
	if t.populated && !e.pending() {
		return false
	}
	if e.pending() {
		t.pending--
	}
	edit(&e)
	if e.pending() {
		t.pending++
	}
	t.keys[key] = e
	t.latch()
	return true
}

func (t *Tracker[K]) latch() {
	if t.populated && t.pending == 0 {
		t.keys = nil
	}
}

// Expect adds a key, unless it was met or cancelled, or the set is closed.
func (t *Tracker[K]) Expect(key K) { t.update(key, func(e *entry) { e.expected = true }) }

// Observe meets a key. One that is not expected yet is remembered.
func (t *Tracker[K]) Observe(key K) { t.update(key, func(e *entry) { e.met = true }) }

// CancelExpect drops a key for good, even before it is expected.
func (t *Tracker[K]) CancelExpect(key K) { t.Observe(key) }

// TryCancelExpect spends one of the key's retries, and reports whether the key
// is no longer waited for. With a budget of N, call N+1 cancels it; with a
// negative budget, none does.
func (t *Tracker[K]) TryCancelExpect(key K) bool {
	var met bool
	matters := t.update(key, func(e *entry) {
		e.spent++
		e.met = e.met || exhausted(t.budget, e.spent)
		met = e.met
	})
	return met || !matters
}

func exhausted(budget, spent int) bool { return budget >= 0 && spent > budget }

// ExpectationsDone closes the set.
func (t *Tracker[K]) ExpectationsDone() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.populated = true
	t.latch()
}

// Populated reports whether the set is closed.
func (t *Tracker[K]) Populated() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.populated
}

// Satisfied reports whether the set is closed and no key is pending.
func (t *Tracker[K]) Satisfied() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.populated && t.pending == 0
}
