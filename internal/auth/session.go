package auth

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"jobledger/ledger"
)

// A session stands in for a token in one browser, which sends its cookies to every
// port of a host. Its secret is no token, and is stored hashed too.
type session struct {
	Hash    string    `json:"sha256"`
	Expires time.Time `json:"expires"`
}

const (
	// SessionLife is how long a session lasts, unless its token ends first.
	SessionLife = 7 * 24 * time.Hour
	// maxSessions bounds those of one token. One more ends the oldest.
	maxSessions = 200
	// sessionsKey, with a token's id, is the key of its sessions.
	sessionsKey = "sessions."
)

var errNoSession = fmt.Errorf("%w's session has ended", ErrRefused)

// StartSession starts a session of the token with an id, and returns its secret.
func (s *Store) StartSession(ctx context.Context, id string) (string, error) {
	if _, err := s.active(ctx, id); err != nil {
		return "", err
	}
	secret := id + "." + rand.Text()
	return secret, s.editSessions(ctx, secret, session{hashOf(secret), time.Now().Add(SessionLife).UTC()})
}

// CheckSession returns the token of a session, or fails with [ErrRefused].
func (s *Store) CheckSession(ctx context.Context, secret string) (Token, error) {
	id, _, _ := strings.Cut(secret, ".")
	all, _, err := s.sessions(ctx, id)
	if err != nil {
		return Token{}, err
	} else if hash := hashOf(secret); !slices.ContainsFunc(all, func(e session) bool { return e.Hash == hash }) {
		return Token{}, errNoSession
	}
	return s.active(ctx, id)
}

// EndSession ends a session on all servers.
func (s *Store) EndSession(ctx context.Context, secret string) error {
	if _, err := s.CheckSession(ctx, secret); errors.Is(err, ErrRefused) {
		return nil
	}
	return s.editSessions(ctx, secret)
}

func (s *Store) active(ctx context.Context, id string) (Token, error) {
	e, err := s.get(ctx, id)
	if err == nil && (e.ID == "" || e.State(time.Now()) != Active) {
		err = errNoSession
	}
	return e.Token, err
}

// sessions returns those of a token that have not expired, the oldest first.
func (s *Store) sessions(ctx context.Context, id string) (all []session, revision uint64, _ error) {
	if len(id) != idLength {
		return nil, 0, nil
	}
	revision, err := s.read(ctx, sessionsKey+id, &all)
	if err != nil && !errors.Is(err, ledger.ErrDamaged) { // what cannot be read has ended
		return nil, 0, err
	}
	return slices.DeleteFunc(all, func(e session) bool { return e.Expires.Before(time.Now()) }), revision, nil
}

// editSessions replaces the session of a secret, so it is safe to repeat.
func (s *Store) editSessions(ctx context.Context, secret string, with ...session) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	id, _, _ := strings.Cut(secret, ".")
	for hash := hashOf(secret); ; {
		all, revision, err := s.sessions(ctx, id)
		if err != nil {
			return err
		}
		all = append(slices.DeleteFunc(all, func(e session) bool { return e.Hash == hash }), with...)
		if won, err := s.swap(ctx, sessionsKey+id, all[max(len(all)-maxSessions, 0):], revision); won || err != nil {
			return err
		}
	}
}
