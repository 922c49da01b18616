package api

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"

	"jobledger/internal/budget"
	"jobledger/internal/errs"
)

// A Kind sorts errors by what the caller should do about them.
type Kind string

// The kinds of error that the API answers with.
const (
	Invalid      Kind = "invalid"
	Limit        Kind = "limit"
	Unauthorized Kind = "unauthorized"
	Forbidden    Kind = "forbidden"
	NotFound     Kind = "not_found" // the ledger is sure; never a wrong URL
	NoRoute      Kind = "no_route"
	Unavailable  Kind = "unavailable"
	Stopping     Kind = "stopping"  // this server is going away; try again at once
	NotReady     Kind = "not_ready" // a view is catching up; the others answer
	Overloaded   Kind = "overloaded"
	Full         Kind = "full"
	Damaged      Kind = "damaged"
	NewerFormat  Kind = "newer_format"
)

// An Error is a failure as the API and the command line report it.
type Error struct {
	Kind    Kind   `json:"kind"`
	Message string `json:"message"`
	// Waiting names the views that /readyz waits for, and Views says how far each view is.
	Waiting []string `json:"waiting,omitempty"`
	Views   []View   `json:"views,omitempty"`
	// Refused is true where the topology or the planner has turned input down. The
	// kind is then one of theirs.
	Refused bool `json:"refused,omitempty"`
	// Removed is true where a job is not found because it was erased or has expired.
	Removed bool `json:"removed,omitempty"`
	// File and Line place the fault in a file, and Operation in a change, from 1.
	File      string `json:"file,omitempty"`
	Line      int    `json:"line,omitempty"`
	Operation int    `json:"operation,omitempty"`
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an error of a kind.
func Errorf(kind Kind, format string, args ...any) error {
	return &Error{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

// Failure is the body of every response that is not a success.
type Failure struct {
	Error *Error `json:"error"`
}

// A refusal is an error of the topology's model.
type refusal interface {
	error
	RefusedAs() string
}

// ErrorOf classifies err. What is not the caller's fault is Unavailable.
func ErrorOf(err error) *Error {
	e := Error{Kind: Unavailable}
	turnedDown, refused := errors.AsType[refusal](err)
	problem, misplanned := errors.AsType[*Problem](err)
	_, notReady := errors.AsType[errs.NotReadyError](err)
	switch known, ok := errors.AsType[*Error](err); {
	case ok:
		e = *known
	case refused:
		e.Kind, e.Refused = Kind(turnedDown.RefusedAs()), true
	case misplanned:
		e = Error{Kind: problem.Kind, Refused: true, File: problem.File, Line: problem.Line}
	case notReady:
		e.Kind = NotReady
	case errors.Is(err, budget.ErrBusy):
		e.Kind = Overloaded
	case errors.Is(err, errs.ErrFull):
		e.Kind = Full
	case errors.Is(err, errs.ErrLimit), errors.Is(err, budget.ErrTooLarge):
		e.Kind = Limit
	case errors.Is(err, errs.ErrInvalid):
		e.Kind = Invalid
	case errors.Is(err, errs.ErrNewerFormat):
		e.Kind = NewerFormat
	case errors.Is(err, errs.ErrDamaged):
		e.Kind = Damaged
	case errors.Is(err, errs.ErrNotFound):
		e.Kind, e.Removed = NotFound, errors.Is(err, errs.ErrRemoved)
	}
	e.Message = err.Error()
	return &e
}

// Status returns the HTTP status of the error.
func (e *Error) Status() int {
	if e.Refused {
		return http.StatusUnprocessableEntity
	}
	return cmp.Or(statuses[e.Kind], http.StatusServiceUnavailable)
}

var statuses = map[Kind]int{
	Invalid:      http.StatusBadRequest,
	Limit:        http.StatusRequestEntityTooLarge,
	Unauthorized: http.StatusUnauthorized,
	Forbidden:    http.StatusForbidden,
	Overloaded:   http.StatusTooManyRequests,
	Full:         http.StatusInsufficientStorage,
	Damaged:      http.StatusInternalServerError,
	NotFound:     http.StatusNotFound,
	NoRoute:      http.StatusNotFound,
}
