package auth

import (
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"

	"jobledger/internal/storage/datadir"
)

// revocations are the revoked tokens that one server knows of. A bucket that loses the
// end of a file goes back to older values, so they have a second copy outside NATS.
// That file only saves reading the whole log: it has all that the log has, or is absent.
type revocations struct {
	mu    sync.RWMutex
	byID  map[string]entry
	added func(id string)
	// whole is true once the log's are among them, and only then are they saved.
	whole, changed bool

	path   string
	saving sync.Mutex
}

type revocationsFile struct {
	SHA256 string          `json:"sha256"`
	Tokens json.RawMessage `json:"tokens"`
}

// KeepRevocationsIn keeps the store's revocations in a file too, and has onRevoked told the id of
// each token that is revoked, now or later. It must come before any other call.
func (s *Store) KeepRevocationsIn(path string, onRevoked func(id string)) {
	r := &s.revoked
	r.path, r.added = path, onRevoked
	var file revocationsFile
	var saved []entry
	text, _ := os.ReadFile(path) // the log makes up for one that cannot be read
	if json.Unmarshal(text, &file) != nil || hashOf(string(file.Tokens)) != file.SHA256 || json.Unmarshal(file.Tokens, &saved) != nil {
		return
	}
	for _, e := range saved {
		r.add(e)
	}
	r.whole, r.changed = true, false
	s.loaded.Store(true)
}

func (r *revocations) get(id string) (entry, bool) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	e, ok := r.byID[id]
	return e, ok
}

func (r *revocations) all() []entry {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return slices.SortedFunc(maps.Values(r.byID), func(a, b entry) int { return strings.Compare(a.ID, b.ID) })
}

// add does nothing if the token is among them.
func (r *revocations) add(e entry) {
	r.mu.Lock()
	_, known := r.byID[e.ID]
	if !known {
		r.byID[e.ID], r.changed = e, true
	}
	r.mu.Unlock()
	if !known && r.added != nil {
		r.added(e.ID)
	}
}

// setUnlogged says whose event the log lacks for one of them, or with nil that it has the event.
func (r *revocations) setUnlogged(id string, by *revoker) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if e, ok := r.byID[id]; ok && (e.Unlogged == nil) != (by == nil) {
		e.Unlogged = by
		r.byID[id], r.changed = e, true
	}
}

func (r *revocations) markWhole() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.whole, r.changed = true, true
}

// save brings the file up to date, or else removes it.
func (r *revocations) save() {
	r.saving.Lock()
	defer r.saving.Unlock()
	r.mu.Lock()
	due := r.path != "" && r.whole && r.changed
	r.changed = r.changed && !due
	r.mu.Unlock()
	if !due {
		return
	}
	tokens, _ := json.Marshal(r.all()) // both always encode
	text, _ := json.Marshal(revocationsFile{hashOf(string(tokens)), tokens})
	if datadir.Replace(r.path, text) != nil {
		_ = os.Remove(r.path) // a disk that refuses this takes no event either
		r.markWhole()
	}
}
