package archive

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"strconv"
	"strings"
	"time"
)

// The keys of the notes that the servers keep for each other, in JSON and beside the manifest's key.
const backedUpKey, heldKey, unsealedKey, healedPrefix = "backed_up", "merges_held", "unsealed", "healed."

func (s *Store) putNote(ctx context.Context, key string, note any) error {
	value, err := json.Marshal(note)
	if err == nil {
		_, err = s.kv.Put(ctx, key, value)
	}
	return err
}

func (s *Store) getTime(ctx context.Context, key string) (at time.Time, _ error) {
	value, _, err := s.kv.Read(ctx, key)
	_ = at.UnmarshalJSON(value) // a note that is missing or damaged tells of nothing
	return at, err
}

// NoteBackup records, for all servers, when a backup was completed. That ends a [Store.HoldMerges].
func (s *Store) NoteBackup(ctx context.Context, at time.Time) error {
	return errors.Join(s.putNote(ctx, backedUpKey, at.UTC()), s.HoldMerges(ctx, time.Time{}))
}

// BackedUp returns the time that was last noted, or the zero time.
func (s *Store) BackedUp(ctx context.Context) (time.Time, error) { return s.getTime(ctx, backedUpKey) }

// HoldMerges asks all servers to merge no segments until a time.
func (s *Store) HoldMerges(ctx context.Context, until time.Time) error {
	return s.putNote(ctx, heldKey, until.UTC())
}

// MergesHeld returns the time of the last [Store.HoldMerges], or the zero time.
func (s *Store) MergesHeld(ctx context.Context) (time.Time, error) { return s.getTime(ctx, heldKey) }

// A Healing is the last time that a NATS server had lost something which others still had.
type Healing struct {
	Server string    `json:"server"`
	What   string    `json:"what"`
	At     time.Time `json:"at"`
}

// NoteHealing keeps a healing where every server sees it.
func (s *Store) NoteHealing(ctx context.Context, h Healing) error {
	return s.putNote(ctx, healedPrefix+hex.EncodeToString([]byte(h.Server)), h)
}

// Healings returns those that were noted when the manifest was last asked for.
func (s *Store) Healings() (all []Healing) {
	for _, entry := range s.kv.Known() {
		var h Healing
		if strings.HasPrefix(entry.Key(), healedPrefix) && json.Unmarshal(entry.Value(), &h) == nil {
			all = append(all, h)
		}
	}
	return all
}

// Unsealed returns the head that the log had when a ledger that seals its pointers first opened it.
// If that is not on record, it is the head of now, which at worst believes a stranger's pointer.
func (s *Store) Unsealed(ctx context.Context, head uint64) uint64 {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	value, revision, err := s.kv.Read(ctx, unsealedKey)
	if err == nil && revision == 0 {
		_, _ = s.kv.Swap(ctx, unsealedKey, strconv.AppendUint(nil, head, 10), 0) // a full ledger must still open
		value, _, _ = s.kv.Read(ctx, unsealedKey)
	}
	recorded, err := strconv.ParseUint(string(value), 10, 64)
	if err != nil {
		return head
	}
	return recorded
}
