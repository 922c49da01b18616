package streams

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"jobledger/internal/pause"
)

// Attempt is how long one request to a cluster is waited for. A leader that hangs
// or is cut off drops requests in silence, and its successor never sees them.
const Attempt = time.Second

// Shared reports whether js is reached over a network, where requests get lost
// and other processes are at work.
func Shared(js jetstream.JetStream) bool { return js.Conn().Opts.InProcessServer == nil }

// The codes with which a cluster says that it has no leader for a request.
const (
	errCodeNotAvailable  jetstream.ErrorCode = 10008
	errCodeNotLeader     jetstream.ErrorCode = 10009
	errCodeNoPeers       jetstream.ErrorCode = 10005
	errCodeStreamOffline jetstream.ErrorCode = 10118
	errCodeTooMany       jetstream.ErrorCode = 10167
)

// Transient reports whether a request failed for want of a connection or a
// leader. If it was a write, that may have happened.
func Transient(err error) bool {
	for _, target := range []error{
		ErrNoMajority, context.DeadlineExceeded, nats.ErrTimeout, nats.ErrNoResponders, jetstream.ErrNoStreamResponse,
		nats.ErrReconnectBufExceeded, nats.ErrDisconnected, nats.ErrConnectionReconnecting,
	} {
		if errors.Is(err, target) {
			return true
		}
	}
	return hasCode(err, errCodeNotAvailable, errCodeNotLeader, errCodeNoPeers, errCodeStreamOffline, errCodeTooMany)
}

// Once makes one attempt at a request. It fails with [errs.ErrFull] if NATS has no room.
func Once[T any](ctx context.Context, js jetstream.JetStream, request func(context.Context) (T, error)) (answer T, err error) {
	if Shared(js) {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, Attempt)
		defer cancel()
	}
	if server, ok := js.Conn().Opts.InProcessServer.(Local); ok {
		answer, err = locally(ctx, server, request)
	} else {
		answer, err = request(ctx)
	}
	return answer, explainFull(err)
}

// Ask repeats a request that is safe to repeat, until a cluster answers it or ctx
// ends. A context without a deadline gets ten seconds.
func Ask[T any](ctx context.Context, js jetstream.JetStream, request func(context.Context) (T, error)) (T, error) {
	if _, ok := ctx.Deadline(); !ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
	}
	for attempt := 1; ; attempt++ {
		term, cancel := untilElection(ctx, js)
		answer, err := Once(term, js, request)
		overtaken := term.Err() != nil && ctx.Err() == nil
		cancel()
		// Another's write may have caused a restart. If it happens again, this request did.
		_, restarted := errors.AsType[interrupted](err)
		if errors.Is(err, context.Canceled) && overtaken || restarted && attempt == 1 && ctx.Err() == nil {
			continue
		} else if !Transient(err) || !Shared(js) || !pause.For(ctx, 50*time.Millisecond) {
			return answer, err
		}
	}
}
