package auth

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"jobledger/ledger"
)

// Saved are a ledger's tokens as a backup holds them: with their hashes, and without sessions.
type Saved []entry

// restoredFile is the File of a token that a server of the backed-up ledger wrote for itself.
// The new server's file may have the same path, and has not replaced it.
const restoredFile = "restored"

// Save returns all tokens.
func (s *Store) Save(ctx context.Context) (Saved, error) { return s.entries(ctx) }

// Check fails with [errs.ErrDamaged] unless each could be a token.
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
	if err := s.loadRevocations(ctx); err != nil {
		return err
	}
	present, err := s.loadBucket(ctx)
	if err != nil {
		return err
	}
	for _, e := range saved {
		if !e.Revoked.IsZero() {
			s.revoked.add(e)
		}
	}
	s.reconcile(s.revoked.all(), logged)
	s.revoked.save()
	saved = slices.Clone(saved)
	for i := range saved {
		if saved[i].File != "" {
			saved[i].File = restoredFile
		}
	}
	_, err = s.install(ctx, saved, present)
	return err
}

// Repair adds the tokens of this ledger's own backup that its bucket has lost, and counts them.
// It adds none while the log has holes, since an event that revoked one could be among those.
func (s *Store) Repair(ctx context.Context, saved Saved) (added int, _ error) {
	logged := Logged{}
	for m, err := range s.log.Messages(ctx, ledger.Filter{}) {
		if err != nil || m.Lost != "" {
			return 0, err
		}
		logged.Read(m)
	}
	present, err := s.loadBucket(ctx)
	if err != nil {
		return 0, err
	}
	s.reconcile(nil, logged)
	return s.install(ctx, saved, present)
}

// install stores those of saved that the bucket lacks, and counts them.
func (s *Store) install(ctx context.Context, saved Saved, present map[string]entry) (added int, _ error) {
	held := map[string]bool{}
	for id, e := range present {
		if e.Name != "" && e.holds(e.Name) && !slices.ContainsFunc(saved, func(e entry) bool { return e.ID == id }) {
			held[e.Name] = true
		}
	}
	for _, e := range saved {
		// Other servers must not see it active even for a moment.
		if known, ok := s.revoked.get(e.ID); ok {
			e = e.revokedAs(known)
		} else if held[e.Name] {
			e.Name = e.distinctName()
		}
		won, err := s.swap(ctx, e.ID, e, 0)
		if err != nil {
			return added, err
		} else if won {
			added++
		}
	}
	return added, s.repairBucket(ctx)
}
