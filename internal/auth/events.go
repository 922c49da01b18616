package auth

import (
	"context"
	"crypto/sha256"
	"strings"
	"time"

	"github.com/oklog/ulid/v2"

	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/storage/format"
	"jobledger/ledger"
	"jobledger/subjects"
)

const actionCreate, actionRevoke = "create", "revoke"

// appendEvent appends the event of an action. All who repeat it get the same subject, so it is stored once.
func (s *Store) appendEvent(ctx context.Context, action string, t Token, at time.Time, user string) error {
	note := map[string]any{"action": action, "id": t.ID, "name": t.Name, "role": t.Role, "user": user}
	if t.Minion != "" {
		note["minion"] = t.Minion
	}
	if !t.Expires.IsZero() {
		note["expires"] = t.Expires.UTC().Format(time.RFC3339)
	}
	value, _ := ledger.ValueOf(note) // always encodes
	var name ulid.ULID
	entropy := sha256.Sum256([]byte(action + t.ID))
	_, _ = name.SetTime(ulid.Timestamp(at)), name.SetEntropy(entropy[:10]) // a time out of range stays 0
	_, err := s.log.WriteNamed(ctx, name.String(), ledger.Record{Kind: subjects.Token, Occurred: at, Data: value})
	return err
}

// Logged are the revocations that a log's events tell of. The zero value has none.
type Logged struct{ byID map[string]entry }

// Read takes note of a message if it is a revocation.
func (l *Logged) Read(m format.Entry) {
	if !strings.HasPrefix(m.Subject, "ledger.") {
		return // as nearly all, which are not worth decoding
	}
	event := format.Decode(m)
	text := func(field string) string { return msgpack.Text(event.Data.Get(field)) }
	if event.Kind != subjects.Token || text("action") != actionRevoke || !isID(text("id")) {
		return
	}
	t := Token{ID: text("id"), Name: text("name"), Role: Role(text("role")), Minion: text("minion"), Created: event.Recorded, Revoked: event.Recorded}
	t.Expires, _ = time.Parse(time.RFC3339, text("expires")) // zero if there is none
	if l.byID == nil {
		l.byID = map[string]entry{}
	}
	l.byID[t.ID] = entry{Token: t}
}
