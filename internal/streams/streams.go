// Package streams creates the ledger's JetStream streams and buckets with safe
// settings, and reads them without believing a replica that is stale or damaged.
package streams

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
)

// Taken reports whether a write was refused because its subject's last
// sequence was not the expected one. The refusal is final.
func Taken(err error) bool {
	return hasCode(err, jetstream.JSErrCodeStreamWrongLastSequence) || errors.Is(err, ErrDuplicate)
}

// ErrDuplicate stands for an acknowledgement that says so. It counts as [Taken].
var ErrDuplicate = errors.New("the stream has had a message with that id")

// InFlight reports whether a guarded write was refused because another write
// to its subject is not yet settled. It is worth trying again.
func InFlight(err error) bool {
	const idInProcess = 10158
	return hasCode(err, jetstream.JSErrCodeStreamWrongLastSequenceConstant, idInProcess)
}

// FullHint says what to do when a write is [Full].
const FullHint = "NATS is at a limit: raise the account's max_file, the server's max_file_store or the stream's limit"

// Full reports whether a write was refused for want of room: in the stream, in
// the account or on the server.
func Full(err error) bool {
	const accountResources, insufficientResources, storageResources, storeFailed = 10002, 10023, 10047, 10077
	return hasCode(err, accountResources, insufficientResources, storageResources) ||
		hasCode(err, storeFailed) && (strings.Contains(err.Error(), "maximum") || strings.Contains(err.Error(), "no space left"))
}

func hasCode(err error, codes ...jetstream.ErrorCode) bool {
	api, ok := errors.AsType[*jetstream.APIError](err)
	return ok && slices.Contains(codes, api.ErrorCode)
}

// Info returns a stream's current configuration and state. Unlike
// [jetstream.Stream.Info], it is safe for concurrent use.
func Info(ctx context.Context, js jetstream.JetStream, name string) (*jetstream.StreamInfo, error) {
	s, err := Ask(ctx, js, func(ctx context.Context) (jetstream.Stream, error) { return js.Stream(ctx, name) })
	if err != nil {
		return nil, err
	}
	return s.CachedInfo(), nil
}
