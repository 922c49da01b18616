//go:build faulty

package jid

import (
	"context"

	"github.com/nats-io/nats.go/jetstream"
)

// The fault suite must catch a ledger that stores its last JID without comparing.
func init() {
	compareAndSwap = func(kv jetstream.KeyValue, ctx context.Context, key string, value []byte, _ uint64) (uint64, error) {
		return kv.Put(ctx, key, value)
	}
}
