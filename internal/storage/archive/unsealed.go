package archive

import (
	"context"
	"errors"
	"strconv"

	"github.com/nats-io/nats.go/jetstream"
)

const unsealedKey = "unsealed"

// Unsealed returns the head that the log had when a ledger that seals its pointers first opened it.
// If that is not on record, it is the head of now, which at worst believes a stranger's pointer.
func (s *Store) Unsealed(ctx context.Context, head uint64) uint64 {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	entry, err := s.kv.Get(ctx, unsealedKey)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		_, _ = s.kv.Swap(ctx, unsealedKey, strconv.AppendUint(nil, head, 10), 0) // a full ledger must still open
		entry, err = s.kv.Get(ctx, unsealedKey)
	}
	if err != nil {
		return head
	}
	recorded, err := strconv.ParseUint(string(entry.Value()), 10, 64)
	if err != nil {
		return head
	}
	return recorded
}
