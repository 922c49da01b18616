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
	e.Revoked, e.Unlogged = known.Revoked, known.Unlogged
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
		err = s.storeRevocation(ctx, e) // other servers go by the bucket
	}
	if err != nil {
		return e.Token, err
	}
	if e.Unlogged != nil {
		if err = s.logRevocation(ctx, e); err != nil {
			err = fmt.Errorf("the token %s is revoked, and its event follows once the ledger takes writes: %w", e.ID, err)
		}
	}
	if !pause.For(ctx, cacheTime) {
		err = ctx.Err()
	}
	return e.Token, err
}

func (s *Store) revoke(ctx context.Context, id string, by revoker) (entry, error) {
	e, err := s.edit(ctx, id, func(e *entry) bool {
		if !e.Revoked.IsZero() {
			return false
		}
		e.ID, e.Revoked, e.Unlogged = id, time.Now().UTC(), &by
		return true
	})
	if err == nil {
		s.revoked.add(e)
	}
	return e, err
}

// logRevocation appends the event that is owed.
func (s *Store) logRevocation(ctx context.Context, e entry) error {
	s.revoked.add(e)
	s.revoked.save() // first, so that the file lacks nothing that the log has
	if err := s.appendEvent(event.WithToken(ctx, e.Unlogged.Token), actionRevoke, e.Token, e.Revoked, e.Unlogged.User); err != nil {
		return err
	}
	_, err := s.edit(ctx, e.ID, func(stored *entry) bool {
		owed := stored.Unlogged != nil
		stored.Unlogged = nil
		return owed
	})
	if err == nil {
		s.revoked.setUnlogged(e.ID, nil)
		s.revoked.save()
	}
	return err
}

// logRevocations appends all events that are owed, but not the first of a log:
// a ledger that has an event takes no restore.
func (s *Store) logRevocations(ctx context.Context) error {
	for _, e := range s.revoked.all() {
		if e.Unlogged == nil {
			continue
		}
		if head, err := s.log.Head(ctx); err != nil || head == 0 {
			return err
		}
		if err := s.logRevocation(ctx, e); err != nil {
			return err
		}
	}
	return nil
}
