package history

import (
	"context"
	"slices"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"jobledger/internal/storage/eventlog"
	"jobledger/ledger"
	"jobledger/subjects"
)

// An EventFilter selects the events that pass all of its filters.
type EventFilter struct {
	Kinds []subjects.Kind
	// User selects all events of the jobs that a user started, and their erasures.
	User string
	// Since and Until select Since <= Occurred < Until.
	Since, Until time.Time

	users *lru.Cache[string, string]
}

// Selects tests an event of log. A lost one always passes: it may have been any.
func (q *EventFilter) Selects(ctx context.Context, log *eventlog.Log, e ledger.Event) (bool, error) {
	if e.Lost && e.Subject == "" {
		return true, nil
	}
	if q.User != "" && q.users == nil {
		q.users, _ = lru.New[string, string](10_000) // only a size below one fails
	}
	kind, at := e.Kind, e.Occurred
	if e.Kind == "" {
		s, _ := subjects.Parse(e.Subject)
		kind = s.Kind
	}
	if at.IsZero() {
		at = e.Recorded
	}
	// A job's first publish names its user, which saves looking that up.
	if q.User != "" && e.Kind == subjects.Publish && e.Subject == (subjects.Subject{Kind: e.Kind, JID: e.JID}).String() {
		q.users.ContainsOrAdd(e.JID, e.Payload().User)
	}
	if at.Before(q.Since) || !q.Until.IsZero() && !at.Before(q.Until) || q.Kinds != nil && !slices.Contains(q.Kinds, kind) {
		return false, nil
	}
	if q.User == "" || e.JID == "" {
		return q.User == "" || e.Payload().User == q.User, nil
	}
	user, err := q.userOfJob(ctx, log, e.JID)
	return user == q.User, err
}

// userOfJob returns the user of a job's publish, or else the first that it names.
func (q *EventFilter) userOfJob(ctx context.Context, log *eventlog.Log, jid string) (string, error) {
	user, ok := q.users.Get(jid)
	if ok {
		return user, nil
	}
	for e, err := range log.Read(ctx, ledger.Filter{JID: jid}) {
		if err != nil {
			return "", err
		}
		if e.Kind == subjects.Publish {
			user = e.Payload().User
			break
		} else if user == "" {
			user = e.Payload().User
		}
	}
	q.users.Add(jid, user)
	return user, nil
}
