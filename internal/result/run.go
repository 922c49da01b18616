package result

import (
	"cmp"
	"slices"
	"time"

	"jobledger/internal/encoding/msgpack"
)

// A Run is the results of the states that one call ran, in their order. It is nil if there are none.
type Run []*StateResult

// A StateResult is how one state ended.
type StateResult struct {
	// Key tells the state from all others, and is the same from run to run.
	Key string
	// ID, Function and Name are as its author wrote them, in the file Source.
	ID, Function, Name, Source string
	// Verdict is OK, Changed, Drifted or Failed. A failed state is Blocked if only another's failure stopped it.
	Verdict Verdict
	Blocked bool
	// Skipped is true if it was mocked, disabled or skipped, so that its verdict says nothing of the minion.
	Skipped bool
	// Idle is true if it was not run because nothing that it waits for has changed.
	Idle bool

	Comment           string
	Changes, Warnings msgpack.Value
	Started           string // a time of day, by the minion's clock
	Millis            float64
	ChildJID          string // the job that a step of an orchestration started
	// Task is set if Ansible ran it.
	Task *Task

	order float64
	why   string
}

// Message says on one line why the state failed, or else what it did.
func (s *StateResult) Message() string {
	if s.why == "" {
		return Gist(s.Comment)
	}
	return s.why
}

// States counts the states of a run.
type States struct {
	Total, Failed, Changed, Drifted int
	Duration                        time.Duration
}

// Count returns the counts of a run.
func (run Run) Count() States {
	n := States{Total: len(run)}
	for _, s := range run {
		n.Duration += time.Duration(s.Millis*1000+0.5) * time.Microsecond
		switch s.Verdict {
		case Failed:
			n.Failed++
		case Changed:
			n.Changed++
		case Drifted:
			n.Drifted++
		}
	}
	return n
}

// ByBlame returns the worst results first, and before all the failures that are no other's fault.
func (run Run) ByBlame() Run { return slices.SortedStableFunc(slices.Values(run), compareBlame) }

func compareBlame(a, b *StateResult) int {
	rank := func(s *StateResult) int {
		if s.Verdict == Failed && !s.Blocked {
			return severity(Failed) + 1
		}
		return severity(s.Verdict)
	}
	return cmp.Compare(rank(b), rank(a))
}

// Slowed reports whether a state takes twice as many milliseconds as before, and half a second more.
func Slowed(before, after float64) bool { return before > 0 && after >= max(2*before, before+500) }
