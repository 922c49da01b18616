package auth

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"jobledger/internal/storage/streams"
	"jobledger/ledger"
)

const (
	bucket  = "LEDGER_TOKENS"
	timeout = 5 * time.Second
)

// An entry is never deleted, so that events can always name their token.
type entry struct {
	Token
	// Hash is empty if only the log has told of the token.
	Hash string `json:"sha256"`
	// File is the host and the file of a token that a server wrote for itself.
	File string `json:"home,omitempty"`
	// Unlogged is set from a revocation until the log has its event.
	Unlogged *revoker `json:"unnoted,omitempty"`
}

func unavailable(err error) error {
	if err == nil || errors.Is(err, context.Canceled) || errors.Is(err, ledger.ErrFull) {
		return err
	}
	return fmt.Errorf("%w: NATS does not answer about tokens (%s): %s", ledger.ErrUnavailable, err.Error(), streams.Advice(err))
}

// read decodes the value of a key, and returns its revision, or 0 if there is none.
func (s *Store) read(ctx context.Context, key string, into any) (revision uint64, _ error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	text, revision, err := s.kv.Read(ctx, key)
	if err != nil || revision == 0 {
		return 0, unavailable(err)
	}
	if err := json.Unmarshal(text, into); err != nil {
		return revision, fmt.Errorf("%w: the key %s of the bucket %s cannot be read: %w", ledger.ErrDamaged, key, bucket, err)
	}
	return revision, nil
}

// swap is [streams.Bucket.Swap] for a value in JSON.
func (s *Store) swap(ctx context.Context, key string, value any, revision uint64) (won bool, _ error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	text, _ := json.Marshal(value) // always encodes
	won, err := s.kv.Swap(ctx, key, text, revision)
	return won, unavailable(err)
}

// edit stores what change makes of an entry, unless it reports that there is nothing
// to do. An entry that does not exist has no id.
func (s *Store) edit(ctx context.Context, id string, change func(*entry) bool) (entry, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*timeout)
	defer cancel()
	for {
		var e entry
		revision, err := s.read(ctx, id, &e)
		if err != nil || !change(&e) {
			return e, err
		}
		if won, err := s.swap(ctx, id, e, revision); won || err != nil {
			return e, err
		}
	}
}

// stored returns the bucket's entries by id. The keys with a dot are of other things.
func (s *Store) stored(ctx context.Context) (map[string]entry, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	all := map[string]entry{}
	keys, err := s.kv.All(ctx)
	for _, key := range keys {
		var e entry
		if !strings.Contains(key.Key(), ".") && json.Unmarshal(key.Value(), &e) == nil && e.ID != "" {
			all[e.ID] = e
		}
	}
	return all, unavailable(err)
}
