package archive

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const backedUpKey = "backed_up"

// NoteBackup records, for all servers, when a backup was completed.
func (s *Store) NoteBackup(ctx context.Context, at time.Time) error {
	value, err := at.UTC().MarshalJSON()
	if err == nil {
		_, err = s.kv.Put(ctx, backedUpKey, value)
	}
	return err
}

// BackedUp returns the time that was last noted, or the zero time.
func (s *Store) BackedUp(ctx context.Context) (at time.Time, _ error) {
	entry, err := s.kv.Get(ctx, backedUpKey)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return at, nil
	} else if err == nil {
		_ = at.UnmarshalJSON(entry.Value()) // a damaged note tells of no backup
	}
	return at, err
}
