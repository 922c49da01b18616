// Package streams speaks to JetStream. It connects to a cluster, creates streams, buckets and object
// stores with safe settings, and reads them without believing a replica that is stale or damaged.
package streams

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"jobledger/internal/errs"
)

// Taken reports whether a write was refused because its subject's last
// sequence was not the expected one. The refusal is final.
func Taken(err error) bool {
	return hasCode(err, jetstream.JSErrCodeStreamWrongLastSequence) || errors.Is(err, errDuplicate)
}

// errDuplicate stands for an acknowledgement that says so. It counts as [Taken].
var errDuplicate = errors.New("the stream has had a message with that id")

// InFlight reports whether a guarded write was refused because another write
// to its subject is not yet settled. It is worth trying again.
func InFlight(err error) bool {
	const idInProcess = 10158
	return hasCode(err, jetstream.JSErrCodeStreamWrongLastSequenceConstant, idInProcess)
}

// Unsettled reports whether a guarded write is worth trying again. It may have happened.
func Unsettled(err error) bool { return InFlight(err) || Transient(err) }

var errAtLimit = fmt.Errorf("%w: NATS is at a limit: raise the account's max_file, the server's max_file_store or the stream's limit", errs.ErrFull)

// explainFull replaces the refusal of a write for want of room: in the stream, in the
// account or on the server. It returns any other error as it is.
func explainFull(err error) error {
	const accountResources, insufficientResources, storageResources, storeFailed = 10002, 10023, 10047, 10077
	if hasCode(err, accountResources, insufficientResources, storageResources) ||
		hasCode(err, storeFailed) && (strings.Contains(err.Error(), "maximum") || strings.Contains(err.Error(), "no space left")) {
		return errAtLimit
	}
	return err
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
