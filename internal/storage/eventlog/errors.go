package eventlog

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"jobledger/internal/budget"
	"jobledger/internal/errs"
	"jobledger/internal/storage/archive"
	"jobledger/internal/storage/format"
	"jobledger/internal/storage/streams"
)

// unavailable wraps a failure of JetStream, unless the caller gave up first.
// It hides the cause from errors.Is: our time-outs are not the caller's.
func unavailable(ctx context.Context, doing string, cause error) error {
	if ctx.Err() != nil {
		return fmt.Errorf("%s: %w", doing, ctx.Err())
	}
	if streams.Transient(cause) {
		return fmt.Errorf("%w: %s: NATS does not answer (%s): %s", errs.ErrUnavailable, doing, cause.Error(), streams.Advice(cause))
	}
	return fmt.Errorf("%w: %s: %s", errs.ErrUnavailable, doing, cause.Error())
}

// writeFailure is unavailable for a write, which can also fail for want of room.
func writeFailure(ctx context.Context, doing string, cause error) error {
	if errors.Is(cause, errs.ErrFull) {
		return fmt.Errorf("%s: %w", doing, cause)
	}
	return unavailable(ctx, doing, cause)
}

// classify gives a failure of the archive or a bucket one of this package's errors.
func classify(ctx context.Context, doing string, err error) error {
	known := []error{nil, errs.ErrInvalid, errs.ErrLimit, errs.ErrNotFound, errs.ErrUnavailable, errs.ErrDamaged, errs.ErrNewerFormat, errs.ErrFull, archive.ErrChanged, budget.ErrBusy}
	switch {
	case slices.ContainsFunc(known, func(target error) bool { return errors.Is(err, target) }):
		return err
	case errors.Is(err, errs.ErrMissingOrAltered):
		return damaged{err}
	case errors.Is(err, format.ErrNewer):
		return fmt.Errorf("%w: %w", err, errs.ErrNewerFormat)
	}
	return writeFailure(ctx, doing, err)
}

// damaged makes an error that already says so match [errs.ErrDamaged].
type damaged struct{ error }

func (d damaged) Unwrap() []error { return []error{errs.ErrDamaged, d.error} }
