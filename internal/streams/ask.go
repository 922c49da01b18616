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
		context.DeadlineExceeded, nats.ErrTimeout, nats.ErrNoResponders, jetstream.ErrNoStreamResponse,
		nats.ErrReconnectBufExceeded, nats.ErrDisconnected, nats.ErrConnectionReconnecting,
	} {
		if errors.Is(err, target) {
			return true
		}
	}
	return hasCode(err, errCodeNotAvailable, errCodeNotLeader, errCodeNoPeers, errCodeStreamOffline, errCodeTooMany)
}

// Once makes one attempt at a request.
func Once[T any](ctx context.Context, js jetstream.JetStream, request func(context.Context) (T, error)) (T, error) {
	if server, ok := js.Conn().Opts.InProcessServer.(Local); ok {
		return locally(ctx, server, request)
	} else if Shared(js) {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, Attempt)
		defer cancel()
	}
	return request(ctx)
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

// patient is a stream whose reads outlast a change of leader.
type patient struct {
	jetstream.Stream
	js jetstream.JetStream
}

func (s patient) GetMsg(ctx context.Context, seq uint64, opts ...jetstream.GetMsgOpt) (*jetstream.RawStreamMsg, error) {
	return Ask(ctx, s.js, func(ctx context.Context) (*jetstream.RawStreamMsg, error) { return s.Stream.GetMsg(ctx, seq, opts...) })
}

func (s patient) GetLastMsgForSubject(ctx context.Context, subject string) (*jetstream.RawStreamMsg, error) {
	return Ask(ctx, s.js, func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
		return s.Stream.GetLastMsgForSubject(ctx, subject)
	})
}

// CreateConsumer gives each attempt another name, though that can leave a consumer to
// expire: NATS may have placed the first on a server that is gone.
func (s patient) CreateConsumer(ctx context.Context, cfg jetstream.ConsumerConfig) (jetstream.Consumer, error) {
	return Ask(ctx, s.js, func(ctx context.Context) (jetstream.Consumer, error) { return s.Stream.CreateConsumer(ctx, cfg) })
}

// patientKV is the same for a bucket.
type patientKV struct {
	jetstream.KeyValue
	js jetstream.JetStream
}

func (kv patientKV) Get(ctx context.Context, key string) (jetstream.KeyValueEntry, error) {
	return Ask(ctx, kv.js, func(ctx context.Context) (jetstream.KeyValueEntry, error) { return kv.KeyValue.Get(ctx, key) })
}
