package auth

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"jobledger/ledger"
)

// Create makes a token with the name, role, minion, scope and expiry of t, and returns
// its secret, which is kept nowhere. The event comes first, so that no token lacks one.
func (s *Store) Create(ctx context.Context, t Token, user string) (_ Token, secret string, _ error) {
	if t.Role == Read && t.Narrows() {
		t.Role = Scoped
	}
	if err := t.check(); err != nil {
		return t, "", err
	}
	secret = "ledger_" + rand.Text()
	e := entryOf(secret, t)
	if err := s.claimName(ctx, e.Token); err != nil {
		return t, "", err
	}
	if err := s.appendEvent(ctx, actionCreate, e.Token, e.Created, user); err != nil {
		if t.Name != "" {
			_ = s.reserveID(ctx, e.ID) // else whoever wants the name next does
		}
		return t, "", err
	}
	won, err := s.swap(ctx, e.ID, e, 0)
	if !won && err == nil {
		if e, err = s.get(ctx, e.ID); err == nil && e.ID == "" {
			err = fmt.Errorf("%w: making the token took so long that its name was given up: try again", ledger.ErrUnavailable)
		}
	}
	if err != nil {
		return t, "", err
	}
	return e.Token, secret, nil
}

func entryOf(secret string, t Token) entry {
	e := entry{Token: t, Hash: hashOf(secret)}
	e.ID, e.Created = e.Hash[:idLength], time.Now().UTC()
	return e
}

// Adopt makes the secret in a server's own file an admin token, and revokes those
// that the file held before. It revives none that is revoked.
func (s *Store) Adopt(ctx context.Context, secret, file string) (Token, error) {
	if err := s.awaitRevocations(ctx); err != nil {
		return Token{}, err
	}
	admin := entryOf(secret, Token{Name: file, Role: Admin})
	known, err := s.get(ctx, admin.ID)
	if err != nil || known.ID != "" && (known.File != restoredFile || !known.Revoked.IsZero()) {
		return known.Token, err
	}
	all, err := s.entries(ctx)
	for i, old := range all {
		if err == nil && old.File == file && old.Revoked.IsZero() {
			all[i], err = s.revoke(ctx, old.ID, revoker{})
		}
	}
	if err != nil {
		return known.Token, err
	}
	if slices.ContainsFunc(all, func(e entry) bool { return e.holds(file) }) {
		admin.Name = admin.distinctName()
	}
	admin, err = s.edit(ctx, admin.ID, func(e *entry) bool {
		if e.ID == "" {
			*e = admin
		}
		e.File = file
		return true
	})
	if err == nil {
		_ = s.logRevocations(ctx) // [Store.Run] tries again
	}
	return admin.Token, err
}
