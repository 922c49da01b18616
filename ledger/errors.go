package ledger

import "jobledger/internal/errs"

// The errors of this package, to be tested with [errors.Is].
var (
	// ErrInvalid reports input that can never be accepted as it is.
	ErrInvalid = errs.ErrInvalid
	// ErrLimit reports a record that is over a limit, which the message names.
	ErrLimit = errs.ErrLimit
	// ErrNotFound reports that the log is known to hold no such job.
	ErrNotFound = errs.ErrNotFound
	// ErrUnavailable reports that JetStream did not answer, or could not vouch
	// for its answer. The call is safe to repeat.
	ErrUnavailable = errs.ErrUnavailable
	// ErrFull reports that there is no room for a write, or that the embedded
	// server's disk refuses it. Reads go on, and so do writes once that has passed.
	ErrFull = errs.ErrFull
	// ErrDamaged reports stored data that is gone or altered.
	ErrDamaged = errs.ErrDamaged
	// ErrNewerFormat reports data that a later version of the ledger wrote.
	ErrNewerFormat = errs.ErrNewerFormat
	// ErrOvertaken reports that another change to the topology came first, and that
	// nothing was appended.
	ErrOvertaken = errs.ErrOvertaken
)
