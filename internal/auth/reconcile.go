package auth

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"jobledger/internal/pause"
	"jobledger/ledger"
)

// Run makes the bucket, the log and this server agree on revocations, until ctx ends.
func (s *Store) Run(ctx context.Context, logger *slog.Logger) {
	// Only a crash, a lost answer or damage leaves something that just the bucket shows.
	const compareEvery = 15 * time.Second
	var compared time.Time
	for failing := false; ctx.Err() == nil; pause.For(ctx, time.Second) {
		err := s.loadRevocations(ctx)
		if err == nil && time.Since(compared) > compareEvery {
			if err = s.repairBucket(ctx); err == nil {
				compared = time.Now()
			}
		}
		s.revoked.save()
		err = errors.Join(err, s.logRevocations(ctx))
		if err != nil && !failing && ctx.Err() == nil {
			logger.Warn("cannot bring the records of revoked tokens up to date, and keeps trying", "error", err)
		}
		failing = err != nil
	}
}

// BelieveBucket has tokens accepted on the bucket's word while the log is first read for
// revocations. It must come before any check.
func (s *Store) BelieveBucket() { s.believed = true }

// awaitRevocations returns when a token that seems active can be believed to be. A bucket with
// replicas is checked against those, and needs no wait for the log.
func (s *Store) awaitRevocations(ctx context.Context) error {
	if s.log.Replicas() > 1 || s.believed {
		return nil
	}
	return s.loadRevocations(ctx)
}

// loadRevocations reads the whole log for its revocations, unless they are known.
func (s *Store) loadRevocations(ctx context.Context) error {
	if s.loaded.Load() {
		return nil
	}
	s.loading.Lock()
	defer s.loading.Unlock()
	if s.loaded.Load() {
		return nil
	}
	// The bucket is read first: an event that it calls logged is then in what is read of the log.
	if _, err := s.loadBucket(ctx); err != nil {
		return err
	}
	known := s.revoked.all()
	logged := Logged{}
	for m, err := range s.log.Messages(ctx, ledger.Filter{}) {
		if errors.Is(err, ledger.ErrDamaged) { // the ledger must go on, and the next start reads again
			s.reconcile(nil, logged)
			s.loaded.Store(true)
			return nil
		} else if err != nil {
			return err
		}
		logged.Read(m)
	}
	s.reconcile(known, logged)
	s.revoked.markWhole()
	s.revoked.save()
	s.loaded.Store(true)
	return nil
}

// reconcile takes in a log's revocations, and finds those of known that lack their event.
func (s *Store) reconcile(known []entry, logged Logged) {
	for _, e := range logged {
		s.revoked.add(e)
		s.revoked.setUnlogged(e.ID, nil)
	}
	for _, e := range known {
		if _, ok := logged[e.ID]; !ok {
			s.revoked.setUnlogged(e.ID, &revoker{})
		}
	}
}

// loadBucket takes in the bucket's revocations, and returns all of its entries.
func (s *Store) loadBucket(ctx context.Context) (map[string]entry, error) {
	stored, err := s.stored(ctx)
	for _, e := range stored {
		if !e.Revoked.IsZero() {
			s.revoked.add(e)
		}
	}
	return stored, err
}

// repairBucket gives the bucket the revocations that it lacks.
func (s *Store) repairBucket(ctx context.Context) error {
	stored, err := s.loadBucket(ctx)
	for _, known := range s.revoked.all() {
		if err == nil && stored[known.ID].Revoked.IsZero() {
			err = s.storeRevocation(ctx, known)
		}
	}
	return err
}

func (s *Store) storeRevocation(ctx context.Context, known entry) error {
	_, err := s.edit(ctx, known.ID, func(e *entry) bool {
		lacks := e.Revoked.IsZero()
		*e = e.revokedAs(known)
		return lacks
	})
	return err
}
