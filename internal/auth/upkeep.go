package auth

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"jobledger/internal/pause"
	"jobledger/ledger"
)

// Keep makes the bucket, the log and this server agree on revocations, until ctx ends.
func (s *Store) Keep(ctx context.Context, logger *slog.Logger) {
	// Only a crash, a lost answer or damage leaves something that just the bucket shows.
	const compareEvery = 15 * time.Second
	var compared time.Time
	for failing := false; ctx.Err() == nil; pause.For(ctx, time.Second) {
		err := s.recall(ctx)
		if err == nil && time.Since(compared) > compareEvery {
			if err = s.mend(ctx); err == nil {
				compared = time.Now()
			}
		}
		s.revoked.save()
		err = errors.Join(err, s.noteRevocations(ctx))
		if err != nil && !failing && ctx.Err() == nil {
			logger.Warn("cannot bring the records of revoked tokens up to date, and keeps trying", "error", err)
		}
		failing = err != nil
	}
}

// vouch returns when a token that seems active can be believed to be. A bucket with
// replicas is checked against those, and needs no wait for the log.
func (s *Store) vouch(ctx context.Context) error {
	if s.log.Replicas() > 1 {
		return nil
	}
	return s.recall(ctx)
}

// recall reads the whole log for its revocations, unless they are known.
func (s *Store) recall(ctx context.Context) error {
	if s.recalled.Load() {
		return nil
	}
	s.recalling.Lock()
	defer s.recalling.Unlock()
	if s.recalled.Load() {
		return nil
	}
	// The bucket is read first: an event that it calls noted is then in what is read of the log.
	if _, err := s.learn(ctx); err != nil {
		return err
	}
	known := s.revoked.all()
	var logged Logged
	for m, err := range s.log.Messages(ctx, ledger.Filter{}) {
		if errors.Is(err, ledger.ErrDamaged) { // the ledger must go on, and the next start reads again
			s.reconcile(nil, logged)
			s.recalled.Store(true)
			return nil
		} else if err != nil {
			return err
		}
		logged.Read(m)
	}
	s.reconcile(known, logged)
	s.revoked.markWhole()
	s.revoked.save()
	s.recalled.Store(true)
	return nil
}

// reconcile takes in a log's revocations, and finds those of known that lack their event.
func (s *Store) reconcile(known []entry, logged Logged) {
	for _, e := range logged.byID {
		s.revoked.add(e)
		s.revoked.owe(e.ID, nil)
	}
	for _, e := range known {
		if _, ok := logged.byID[e.ID]; !ok {
			s.revoked.owe(e.ID, &revoker{})
		}
	}
}

// learn takes in the bucket's revocations, and returns all of its entries.
func (s *Store) learn(ctx context.Context) (map[string]entry, error) {
	stored, err := s.stored(ctx)
	for _, e := range stored {
		if !e.Revoked.IsZero() {
			s.revoked.add(e)
		}
	}
	return stored, err
}

// mend gives the bucket the revocations that it lacks.
func (s *Store) mend(ctx context.Context) error {
	stored, err := s.learn(ctx)
	for _, known := range s.revoked.all() {
		if err == nil && stored[known.ID].Revoked.IsZero() {
			err = s.putBack(ctx, known)
		}
	}
	return err
}

func (s *Store) putBack(ctx context.Context, known entry) error {
	_, err := s.edit(ctx, known.ID, func(e *entry) bool {
		lacks := e.Revoked.IsZero()
		*e = e.revokedAs(known)
		return lacks
	})
	return err
}
