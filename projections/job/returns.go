package job

import (
	"context"
	"slices"

	"jobledger/internal/result"
	"jobledger/ledger"
	"jobledger/subjects"
)

// Returns is what a job's minions have answered.
type Returns struct {
	// Trimmed lists, in order, the minions of whose return there is only a trimmed copy.
	Trimmed []string
	// Whole is true if the job's start is known, and all who were expected have answered.
	Whole bool
	// Damage says which of its events are known to be lost.
	Damage []string
}

// VisitReturns is [Read] for those who need no verdicts, which take most of its time.
// It hands each return to visit, in the order of the log.
// If a minion comes again, that is with a fuller copy, which replaces the earlier one.
func VisitReturns(ctx context.Context, log *ledger.Log, jid string, visit func(ledger.Event) error) (r Returns, _ error) {
	answered := map[string]result.Fullness{}
	var gone absences
	var expected []string
	var found, started bool
	for e, err := range eventsOf(ctx, log, jid, 0) {
		if err != nil {
			return Returns{}, err
		}
		gone.note(e)
		switch e.Kind {
		case subjects.Publish, subjects.Expect:
			if p := e.Payload(); !p.Unanswerable(jid) {
				expected = append(expected, p.Minions()...)
			}
			if e.Kind == subjects.Publish {
				found, started = true, true
			}
		case subjects.Return:
			found, started = true, started || !found && e.Payload().SelfStarted
			var fullness result.Fullness
			if result.Trimmed(e.Data) {
				fullness = e.Payload().Fullness()
			}
			if old, again := answered[e.Minion]; again && !fullness.Replaces(old) {
				continue
			}
			answered[e.Minion] = fullness
			if err := visit(e); err != nil {
				return Returns{}, err
			}
		}
	}
	if gone.removedBy != 0 {
		return Returns{}, removed(ctx, log, jid, gone.removedBy)
	} else if !found {
		return Returns{}, gone.absence(jid)
	}
	for id, fullness := range answered {
		if fullness > 0 {
			r.Trimmed = append(r.Trimmed, id)
		}
	}
	slices.Sort(r.Trimmed)
	r.Whole = started && !slices.ContainsFunc(expected, func(id string) bool {
		_, ok := answered[id]
		return !ok
	})
	r.Damage = gone.lost
	return r, nil
}
