package auth

import (
	"context"
	"crypto/sha256"
	"strings"
	"time"

	"github.com/oklog/ulid/v2"

	"jobledger/internal/result"
	"jobledger/internal/storage/format"
	"jobledger/ledger"
	"jobledger/subjects"
)

const actionCreate, actionRevoke = "create", "revoke"

// appendEvent appends the event of an action. All who repeat it get the same subject, so it is stored once.
func (s *Store) appendEvent(ctx context.Context, action string, t Token, at time.Time, user string) error {
	note := result.TokenAction{Action: action, ID: t.ID, Minion: t.Minion, Name: t.Name, Role: string(t.Role.Public()), User: user}
	note.Minions, note.NoResults = t.Minions, t.NoResults
	if !t.Expires.IsZero() {
		note.Expires = t.Expires.UTC().Format(time.RFC3339)
	}
	value, _ := ledger.ValueOf(note) // always encodes
	var name ulid.ULID
	entropy := sha256.Sum256([]byte(action + t.ID))
	_, _ = name.SetTime(ulid.Timestamp(at)), name.SetEntropy(entropy[:10]) // a time out of range stays 0
	_, err := s.log.WriteNamed(ctx, name.String(), ledger.Record{Kind: subjects.Token, Occurred: at, Data: value})
	return err
}

// Logged are the revocations that a log's events tell of, by id.
type Logged map[string]entry

// Read takes note of a message if it is a revocation.
func (l Logged) Read(m format.Entry) {
	if !strings.HasPrefix(m.Subject, "ledger.") {
		return // as nearly all, which are not worth decoding
	}
	event := format.Decode(m)
	note := event.Payload().TokenAction()
	if event.Kind != subjects.Token || note.Action != actionRevoke || !isID(note.ID) {
		return
	}
	t := Token{ID: note.ID, Name: note.Name, Role: Role(note.Role), Minion: note.Minion, Created: event.Recorded, Revoked: event.Recorded}
	t.Minions, t.NoResults = note.Minions, note.NoResults
	t.Expires, _ = time.Parse(time.RFC3339, note.Expires) // zero if there is none
	l[t.ID] = entry{Token: t}
}
