package projections

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"jobledger/internal/datadir"
	"jobledger/internal/pause"
)

// errDiverged ends a runner that finds the log other than it had folded it.
var errDiverged = errors.New("the log differs from what the views had folded")

func diverged(format string, args ...any) error { return divergence(fmt.Sprintf(format, args...)) }

type divergence string

func (d divergence) Error() string   { return errDiverged.Error() + ": " + string(d) }
func (d divergence) Unwrap() []error { return []error{errDiverged, errStale} }

// errWasAhead ends a runner so that the next one checks the last folded event.
var errWasAhead = errors.New("the views were ahead of the log's leader")

// leaderLag is how long a leader may take to store what a replica has delivered.
const leaderLag = 5 * time.Second

// explainLead returns why the fold is past the head. A replica can deliver an event
// before the leader has stored and acknowledged it, which is no loss.
func (r *runner) explainLead(ctx context.Context, head, folded uint64) (cause, err error) {
	for limit := time.Now().Add(leaderLag); head < folded; {
		if r.log.Replicas() <= 1 || time.Now().After(limit) {
			return diverged("it ends at event %d, and they had reached %d", head, folded), nil
		}
		pause.For(ctx, 20*time.Millisecond)
		if head, err = r.log.Head(ctx); err != nil {
			return nil, err
		}
	}
	return errWasAhead, nil
}

func (s *Store) divergenceFile() string { return filepath.Join(s.dir, "diverged") }

// noteDivergence keeps the first evidence, which the rebuild is about to destroy.
func (s *Store) noteDivergence(cause error) {
	note := fmt.Sprintf("%v (found at %s)", cause, time.Now().UTC().Format(time.RFC3339))
	s.logger.Error("the ledger is damaged", "what", note)
	if err := datadir.WriteOnce(s.divergenceFile(), []byte(note)); err != nil {
		s.logger.Error("cannot note that the log diverged", "error", err)
	}
}

// Divergence says how the log once differed from what the store had folded, or
// is empty. The store rebuilt itself then, and remembers until [Store.Rebuild].
func (s *Store) Divergence() string {
	note, _ := os.ReadFile(s.divergenceFile()) // absent, as a rule
	return string(note)
}
