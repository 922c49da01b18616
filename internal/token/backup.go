package token

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"jobledger/ledger"
)

// Saved are a ledger's tokens as a backup holds them: with their hashes, and without sessions.
type Saved []entry

// elsewhere is the home of a token that a server of the backed-up ledger wrote for itself.
// The new server's file may have the same path, and has not replaced it.
const elsewhere = "restored"

// Save returns all tokens.
func (s *Store) Save(ctx context.Context) (Saved, error) { return s.entries(ctx) }

// Check fails with [ledger.ErrDamaged] unless each could be a token.
func (saved Saved) Check() error {
	for _, e := range saved {
		if !isID(e.ID) || e.Revoked.IsZero() && (!strings.HasPrefix(e.Hash, e.ID) || e.check() != nil) {
			return fmt.Errorf("%w: %.40q is no token", ledger.ErrDamaged, e.ID)
		}
	}
	return nil
}

// Restore adds the tokens of a backup, and the revocations in its log, to a ledger that is
// about to get that log. It is safe to repeat, and revives no token that is revoked here.
func (s *Store) Restore(ctx context.Context, saved Saved, logged Logged) error {
	if err := s.recall(ctx); err != nil {
		return err
	}
	present, err := s.learn(ctx)
	if err != nil {
		return err
	}
	held := map[string]bool{}
	for id, e := range present {
		if e.Name != "" && e.holds(e.Name) && !slices.ContainsFunc(saved, func(e entry) bool { return e.ID == id }) {
			held[e.Name] = true
		}
	}
	for _, e := range saved {
		if !e.Revoked.IsZero() {
			s.revoked.add(e)
		}
	}
	s.reconcile(s.revoked.all(), logged)
	s.revoked.save()

	for _, e := range saved {
		// Other servers must not see it active even for a moment.
		if known, ok := s.revoked.get(e.ID); ok {
			e = e.revokedAs(known)
		} else if held[e.Name] {
			e.Name = e.distinctName()
		}
		if e.Home != "" {
			e.Home = elsewhere
		}
		if _, err := s.swap(ctx, e.ID, e, 0); err != nil {
			return err
		}
	}
	return s.mend(ctx)
}
