package ledger

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"jobledger/internal/archive"
	"jobledger/internal/budget"
	"jobledger/internal/objects"
	"jobledger/internal/segment"
	"jobledger/internal/streams"
)

// unavailable wraps a failure of JetStream, unless the caller gave up first.
// It hides the cause from errors.Is: our time-outs are not the caller's.
func unavailable(ctx context.Context, doing string, cause error) error {
	if ctx.Err() != nil {
		return fmt.Errorf("%s: %w", doing, ctx.Err())
	}
	if streams.Transient(cause) {
		return fmt.Errorf("%w: %s: NATS does not answer (%s): %s", ErrUnavailable, doing, cause.Error(), streams.Advice(cause))
	}
	return fmt.Errorf("%w: %s: %s", ErrUnavailable, doing, cause.Error())
}

// unwritten is unavailable for a write, which can also fail for want of room.
func unwritten(ctx context.Context, doing string, cause error) error {
	if errors.Is(cause, ErrFull) {
		return fmt.Errorf("%s: %w", doing, cause)
	} else if streams.Full(cause) {
		return fmt.Errorf("%w: %s: %s", ErrFull, doing, streams.FullHint)
	}
	return unavailable(ctx, doing, cause)
}

// classify gives a failure of the archive or a bucket one of this package's errors.
func classify(ctx context.Context, doing string, err error) error {
	known := []error{nil, ErrInvalid, ErrLimit, ErrNotFound, ErrUnavailable, ErrDamaged, ErrNewerFormat, ErrFull, archive.ErrChanged, budget.ErrBusy}
	switch {
	case slices.ContainsFunc(known, func(target error) bool { return errors.Is(err, target) }):
		return err
	case errors.Is(err, objects.ErrDamaged):
		return damaged{err}
	case errors.Is(err, segment.ErrNewer):
		return fmt.Errorf("%w: %w", err, ErrNewerFormat)
	}
	return unwritten(ctx, doing, err)
}

// damaged makes an error that already says so match [ErrDamaged].
type damaged struct{ error }

func (d damaged) Unwrap() []error { return []error{ErrDamaged, d.error} }
