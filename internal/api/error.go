package api

import (
	"errors"
	"net/http"

	"jobledger/ledger"
)

// A Kind sorts errors by what the caller should do about them.
type Kind string

// The kinds of error that the API answers with.
const (
	Invalid      Kind = "invalid"
	Limit        Kind = "limit"
	Unauthorized Kind = "unauthorized"
	NotFound     Kind = "not_found" // the ledger is sure; never a wrong URL
	NoRoute      Kind = "no_route"
	Unavailable  Kind = "unavailable"
	Stopping     Kind = "stopping" // this server is going away; try again at once
	Damaged      Kind = "damaged"
	NewerFormat  Kind = "newer_format"
)

// An Error is a failure as the API and the command line report it.
type Error struct {
	Kind    Kind   `json:"kind"`
	Message string `json:"message"`
	// Waiting names the views that /readyz waits for.
	Waiting []string `json:"waiting,omitempty"`
}

func (e *Error) Error() string { return e.Message }

// Failure is the body of every response that is not a success.
type Failure struct {
	Error *Error `json:"error"`
}

// ErrorOf classifies err. What is not the caller's fault is Unavailable.
func ErrorOf(err error) *Error {
	e := Error{Kind: Unavailable}
	switch known, ok := errors.AsType[*Error](err); {
	case ok:
		e = *known
	case errors.Is(err, ledger.ErrLimit):
		e.Kind = Limit
	case errors.Is(err, ledger.ErrInvalid):
		e.Kind = Invalid
	case errors.Is(err, ledger.ErrNewerFormat):
		e.Kind = NewerFormat
	case errors.Is(err, ledger.ErrDamaged):
		e.Kind = Damaged
	case errors.Is(err, ledger.ErrNotFound):
		e.Kind = NotFound
	}
	e.Message = err.Error()
	return &e
}

// Status returns the HTTP status of the kind.
func (k Kind) Status() int {
	switch k {
	case Invalid:
		return http.StatusBadRequest
	case Limit:
		return http.StatusRequestEntityTooLarge
	case Unauthorized:
		return http.StatusUnauthorized
	case Damaged:
		return http.StatusInternalServerError
	case NotFound, NoRoute:
		return http.StatusNotFound
	}
	return http.StatusServiceUnavailable
}
