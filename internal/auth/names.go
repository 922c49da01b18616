package auth

import (
	"context"
	"fmt"
	"time"

	"jobledger/internal/pause"
	"jobledger/ledger"
)

// namesKey, with the hash of a name, is the key of the id that last claimed the name.
const namesKey = "names."

// holds reports whether a name is t's. It is free again once t has ended.
func (t Token) holds(name string) bool { return t.Name == name && t.State(time.Now()) == Active }

// distinctName is for a token that must exist although its name is held.
func (t Token) distinctName() string { return t.Name + "#" + t.ID }

// claimName makes sure that no other token has t's name when t is stored. Servers take
// turns by swapping the name's key, and each first settles the claim before its own.
func (s *Store) claimName(ctx context.Context, t Token) error {
	for key := namesKey + hashOf(t.Name); t.Name != ""; {
		var last string
		revision, err := s.read(ctx, key, &last)
		if err != nil || last == t.ID {
			return err
		} else if last != "" {
			if err := s.settleClaim(ctx, last); err != nil {
				return err
			}
		}
		all, err := s.entries(ctx)
		if err != nil {
			return err
		}
		for _, e := range all {
			// An id wins over a name, so revoking by this name would end the other token.
			if e.holds(t.Name) || e.ID == t.Name {
				return fmt.Errorf("%w: the token %s has that name: choose another, or revoke that token first", ledger.ErrInvalid, e.ID)
			}
		}
		if won, err := s.swap(ctx, key, t.ID, revision); won || err != nil {
			return err
		}
	}
	return nil
}

// settleClaim returns when a token that has claimed a name is stored, or never can be.
func (s *Store) settleClaim(ctx context.Context, id string) error {
	for limit := time.Now().Add(timeout); time.Now().Before(limit); pause.For(ctx, 20*time.Millisecond) {
		if revision, err := s.read(ctx, id, &entry{}); err != nil || revision != 0 {
			return err
		}
	}
	return s.reserveID(ctx, id)
}

// reserveID takes the key of a token that is not stored yet, so that storing it fails.
func (s *Store) reserveID(ctx context.Context, id string) error {
	_, err := s.swap(ctx, id, struct{}{}, 0)
	return err
}
