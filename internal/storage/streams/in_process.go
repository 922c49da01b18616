package streams

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go/jetstream"
)

// A Local is a NATS server in this process. It does not answer a write that fails on
// disk, and is then started again, which loses every request that is under way.
type Local interface {
	// Run returns two contexts of its present run. The first ends when that fails, with
	// the reason as its cause, and the second when the next run has begun.
	Run() (failed, over context.Context)
}

// interrupted is why a [Local] has failed, as the error of a request that it has lost.
type interrupted struct{ error }

func (i interrupted) Unwrap() error { return i.error }

// stalled is a [Transient] error of a [Local] that has not failed.
type stalled struct{ error }

func (s stalled) Unwrap() error { return s.error }

// locally makes one attempt, and gives the server's reason if it fails meanwhile.
func locally[T any](ctx context.Context, server Local, request func(context.Context) (T, error)) (T, error) {
	failed, over := server.Run()
	limited, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(over, cancel)()
	answer, err := request(limited)
	switch {
	case err == nil, errors.Is(ctx.Err(), context.Canceled):
	case failed.Err() != nil && lost(err):
		<-limited.Done() // another attempt needs the next run
		err = interrupted{context.Cause(failed)}
	case Transient(err):
		err = stalled{err}
	}
	return answer, err
}

// lost reports whether a request has failed as they do while a server stops.
func lost(err error) bool {
	const storeFailed = 10077
	return Transient(err) || errors.Is(err, context.Canceled) ||
		hasCode(err, storeFailed, jetstream.JSErrCodeJetStreamNotEnabled, jetstream.JSErrCodeJetStreamNotEnabledForAccount, jetstream.JSErrCodeStreamNotFound)
}

// Advice says what to check after a request that NATS has not answered.
func Advice(err error) string {
	if _, local := errors.AsType[stalled](err); local {
		return "check the disk of the data directory, and the machine's load"
	}
	return "check that a majority of its servers are up and can be reached"
}
