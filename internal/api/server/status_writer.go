package server

import (
	"cmp"
	"errors"
	"net/http"
)

// ErrNoAnswer is the failure of a handler that gave neither an answer nor an error.
var ErrNoAnswer = errors.New("the server made no answer: try again")

// A StatusWriter remembers the status of its answer. Left to itself, net/http answers
// 200 for a handler that has written nothing.
type StatusWriter struct {
	http.ResponseWriter
	// Status is 0 until the answer has begun.
	Status int
}

// WriteHeader begins the answer.
func (w *StatusWriter) WriteHeader(status int) {
	w.Status = cmp.Or(w.Status, status)
	w.ResponseWriter.WriteHeader(status)
}

func (w *StatusWriter) Write(b []byte) (int, error) {
	w.Status = cmp.Or(w.Status, http.StatusOK)
	return w.ResponseWriter.Write(b)
}

// Unwrap lets a [http.ResponseController] flush and set deadlines.
func (w *StatusWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// Outcome returns the error of a handler, or [ErrNoAnswer] if it has not answered either.
func (w *StatusWriter) Outcome(err error) error {
	if err == nil && w.Status == 0 {
		return ErrNoAnswer
	}
	return err
}
