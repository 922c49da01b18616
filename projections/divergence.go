package projections

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"jobledger/internal/storage/datadir"
)

// A divergence ends a runner that finds the log other than it had folded it.
type divergence string

func diverged(format string, args ...any) error {
	return divergence("the log differs from what the views had folded: " + fmt.Sprintf(format, args...))
}

func (d divergence) Error() string { return string(d) }
func (divergence) Unwrap() error   { return errStale }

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
