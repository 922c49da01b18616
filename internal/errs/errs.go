// Package errs has the kinds of error that every layer reports, to be tested with
// [errors.Is]. The package ledger documents and exports those that its callers meet.
package errs

import (
	"errors"
	"fmt"
)

// The kinds of [jobledger/ledger].
var (
	ErrInvalid     = errors.New("invalid input")
	ErrLimit       = errors.New("over a limit")
	ErrNotFound    = errors.New("not found")
	ErrUnavailable = errors.New("the ledger is unavailable")
	ErrFull        = errors.New("the ledger is full")
	ErrDamaged     = errors.New("damage")
	ErrNewerFormat = errors.New("written by a newer ledger: upgrade this one")
	ErrOvertaken   = errors.New("another change came first")
)

// ErrMissingOrAltered reports an object that no replica has whole. Asking again will not
// help. Whether that is [ErrDamaged] depends on whether anything still names the object.
var ErrMissingOrAltered = errors.New("missing or altered")

// ErrRemoved is the [ErrNotFound] of a job that was erased or has expired. Waiting will not help.
var ErrRemoved = fmt.Errorf("%w", ErrNotFound)

// A NotReadyError says how far a view has come that is still catching up. It is an [ErrUnavailable].
type NotReadyError string

func (e NotReadyError) Error() string { return string(e) }
func (NotReadyError) Unwrap() error   { return ErrUnavailable }
