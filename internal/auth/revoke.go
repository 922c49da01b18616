package auth

import (
	"context"
	"fmt"
	"time"

	"jobledger/internal/event"
	"jobledger/internal/pause"
)

// A revoker is who revoked a token, as its event will say.
type revoker struct {
	User  string `json:"user,omitempty"`
	Token string `json:"token,omitempty"`
}

// revokedAs returns e with the revocation of known, or known itself if e does not exist.
func (e entry) revokedAs(known entry) entry {
	if e.ID == "" {
		return known
	}
	e.Revoked, e.Unnoted = known.Revoked, known.Unnoted
	return e
}

// Revoke ends the token with an id or a name. When it returns, no server accepts that.
//
// The bucket comes first, so that a log which takes no events cannot keep a token
// alive. The same write records that the event is owed, and any server may append it.
func (s *Store) Revoke(ctx context.Context, name, user string) (Token, error) {
	e, err := s.find(ctx, name)
	if err == nil && e.Revoked.IsZero() {
		e, err = s.revoke(ctx, e.ID, revoker{user, event.Token(ctx)})
	} else if err == nil {
		err = s.putBack(ctx, e) // other servers go by the bucket
	}
	if err != nil {
		return e.Token, err
	}
	if e.Unnoted != nil {
		if err = s.noteRevocation(ctx, e); err != nil {
			err = fmt.Errorf("the token %s is revoked, and its event follows once the ledger takes writes: %w", e.ID, err)
		}
	}
	if !pause.For(ctx, trusted) {
		err = ctx.Err()
	}
	return e.Token, err
}

func (s *Store) revoke(ctx context.Context, id string, by revoker) (entry, error) {
	e, err := s.edit(ctx, id, func(e *entry) bool {
		if !e.Revoked.IsZero() {
			return false
		}
		e.ID, e.Revoked, e.Unnoted = id, time.Now().UTC(), &by
		return true
	})
	if err == nil {
		s.revoked.add(e)
	}
	return e, err
}

// noteRevocation appends the event that is owed.
func (s *Store) noteRevocation(ctx context.Context, e entry) error {
	s.revoked.add(e)
	s.revoked.save() // first, so that the file lacks nothing that the log has
	if err := s.note(event.WithToken(ctx, e.Unnoted.Token), actionRevoke, e.Token, e.Revoked, e.Unnoted.User); err != nil {
		return err
	}
	_, err := s.edit(ctx, e.ID, func(stored *entry) bool {
		owed := stored.Unnoted != nil
		stored.Unnoted = nil
		return owed
	})
	if err == nil {
		s.revoked.owe(e.ID, nil)
		s.revoked.save()
	}
	return err
}

// noteRevocations appends all events that are owed, but not the first of a log:
// a ledger that has an event takes no restore.
func (s *Store) noteRevocations(ctx context.Context) error {
	for _, e := range s.revoked.all() {
		if e.Unnoted == nil {
			continue
		}
		if head, err := s.log.Head(ctx); err != nil || head == 0 {
			return err
		}
		if err := s.noteRevocation(ctx, e); err != nil {
			return err
		}
	}
	return nil
}
