package archive

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const backedUpKey, heldKey = "backed_up", "merges_held"

// NoteBackup records, for all servers, when a backup was completed. That ends a [Store.HoldMerges].
func (s *Store) NoteBackup(ctx context.Context, at time.Time) error {
	return errors.Join(s.putTime(ctx, backedUpKey, at), s.HoldMerges(ctx, time.Time{}))
}

// BackedUp returns the time that was last noted, or the zero time.
func (s *Store) BackedUp(ctx context.Context) (time.Time, error) { return s.getTime(ctx, backedUpKey) }

// HoldMerges asks all servers to merge no segments until a time.
func (s *Store) HoldMerges(ctx context.Context, until time.Time) error {
	return s.putTime(ctx, heldKey, until)
}

// MergesHeld returns the time of the last [Store.HoldMerges], or the zero time.
func (s *Store) MergesHeld(ctx context.Context) (time.Time, error) { return s.getTime(ctx, heldKey) }

func (s *Store) putTime(ctx context.Context, key string, at time.Time) error {
	value, err := at.UTC().MarshalJSON()
	if err == nil {
		_, err = s.kv.Put(ctx, key, value)
	}
	return err
}

func (s *Store) getTime(ctx context.Context, key string) (at time.Time, _ error) {
	entry, err := s.kv.Get(ctx, key)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return at, nil
	} else if err == nil {
		_ = at.UnmarshalJSON(entry.Value()) // a damaged note tells of nothing
	}
	return at, err
}
