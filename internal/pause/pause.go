// Package pause sleeps between retries without outliving a context.
package pause

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v6"
)

// For waits for d, and reports whether ctx is still live.
func For(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}

// Retry repeats an attempt while its error is worth another and ctx is live, and returns
// the last result. The pauses grow to about 50 ms, which is small beside an election.
func Retry[T any](ctx context.Context, worthAnother func(error) bool, attempt func() (T, error)) (T, error) {
	pauses := &backoff.ExponentialBackOff{InitialInterval: 2 * time.Millisecond, RandomizationFactor: 0.5, Multiplier: 2, MaxInterval: 50 * time.Millisecond}
	result, err := backoff.Retry(ctx, func() (T, error) {
		result, err := attempt()
		if err != nil && !worthAnother(err) {
			err = backoff.Permanent(err)
		}
		return result, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(0))
	if err != nil {
		err = backoff.AsRetryError(err).LastErr
	}
	return result, err
}
