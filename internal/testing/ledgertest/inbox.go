package ledgertest

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"
)

// An Inbox is a receiver of notifications.
type Inbox struct {
	// URL has a path that is secret, as Slack's are.
	URL string

	t        testing.TB
	mu       sync.Mutex
	answer   http.HandlerFunc
	attempts []Notification
	taken    []Notification
}

// A Notification is one request to an inbox, read as a webhook.
type Notification struct {
	ID, Type string
	Data     struct {
		Summary, State, Function, Message, Link, Cause, Name string
		Minions, JIDs, Users                                 []string
		Count, Jobs                                          int
		Flapping                                             bool
	}
	Header  http.Header
	Body    []byte
	Arrived time.Time
}

// InboxSecret is part of each inbox's URL.
const InboxSecret = "T0K3N-of-the-inbox"

// NewInbox returns one that takes everything.
func NewInbox(t testing.TB) *Inbox {
	in := &Inbox{t: t}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		n := Notification{ID: r.Header.Get("webhook-id"), Header: r.Header, Body: body, Arrived: time.Now()}
		_ = json.Unmarshal(body, &n) // other formats are read from the body
		in.mu.Lock()
		answer := in.answer
		in.attempts = append(in.attempts, n)
		if answer == nil {
			in.taken = append(in.taken, n)
		}
		in.mu.Unlock()
		if answer != nil {
			answer(w, r)
		}
	}))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	in.URL = server.URL + "/hooks/" + InboxSecret
	return in
}

// Refuse has a handler answer from now on, and takes nothing. With nil, it takes everything again.
func (in *Inbox) Refuse(answer http.HandlerFunc) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.answer = answer
}

// Attempts returns all requests so far.
func (in *Inbox) Attempts() []Notification {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.Clone(in.attempts)
}

// Taken returns the requests that it has not refused.
func (in *Inbox) Taken() []Notification {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.Clone(in.taken)
}

// Await returns the first n that it takes, once it has them.
func (in *Inbox) Await(n int) []Notification {
	in.t.Helper()
	Eventually(in.t, "notifications", func() bool { return len(in.Taken()) >= n })
	return in.Taken()[:n]
}
