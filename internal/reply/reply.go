// Package reply watches what an HTTP handler writes. Left to itself, net/http
// answers 200 for a handler that has written nothing.
package reply

import (
	"cmp"
	"errors"
	"net/http"
)

// ErrMissing is the failure of a handler that gave neither an answer nor an error.
var ErrMissing = errors.New("the server made no answer: try again")

// A Writer remembers the status of its answer.
type Writer struct {
	http.ResponseWriter
	// Status is 0 until the answer has begun.
	Status int
}

// To returns a Writer that writes to w.
func To(w http.ResponseWriter) *Writer { return &Writer{ResponseWriter: w} }

// WriteHeader begins the answer.
func (w *Writer) WriteHeader(status int) {
	w.Status = cmp.Or(w.Status, status)
	w.ResponseWriter.WriteHeader(status)
}

func (w *Writer) Write(b []byte) (int, error) {
	w.Status = cmp.Or(w.Status, http.StatusOK)
	return w.ResponseWriter.Write(b)
}

// Unwrap lets a [http.ResponseController] flush and set deadlines.
func (w *Writer) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// Outcome returns the error of a handler, or [ErrMissing] if it has not answered either.
func (w *Writer) Outcome(err error) error {
	if err == nil && w.Status == 0 {
		return ErrMissing
	}
	return err
}
