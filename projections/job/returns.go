package job

import (
	"context"
	"slices"

	"jobledger/internal/budget"
	"jobledger/internal/result"
	"jobledger/ledger"
	"jobledger/subjects"
)

// Returns is what a job's minions have answered.
type Returns struct {
	// Events has the return that stands, of each minion that has one.
	Events map[string]*ledger.Event
	// Trimmed lists, in order, the minions of whose return there is only a trimmed copy.
	Trimmed []string
	// Whole is true if the job's start is known, and all who were expected have answered.
	Whole bool
	// Damage says which of its events are known to be lost.
	Damage []string
}

// ReadReturns is [Read] for those who need no verdicts, which take most of its time.
func ReadReturns(ctx context.Context, log *ledger.Log, jid string) (Returns, error) {
	r := Returns{Events: map[string]*ledger.Event{}}
	var gone absences
	var expected []string
	var found, started bool
	for e, err := range eventsOf(ctx, log, jid, 0) {
		if err == nil {
			err = budget.Keep(ctx, eventSize+len(e.Data))
		}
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
			if old := r.Events[e.Minion]; old == nil || e.Payload().Fullness().Replaces(old.Payload().Fullness()) {
				r.Events[e.Minion] = &e
			}
			found, started = true, started || !found && e.Payload().SelfStarted
		}
	}
	if gone.removedBy != 0 {
		return Returns{}, removed(ctx, log, jid, gone.removedBy)
	} else if !found {
		return Returns{}, gone.absence(jid)
	}
	for id, e := range r.Events {
		if result.Trimmed(e.Data) {
			r.Trimmed = append(r.Trimmed, id)
		}
	}
	slices.Sort(r.Trimmed)
	r.Whole = started && !slices.ContainsFunc(expected, func(id string) bool { return r.Events[id] == nil })
	r.Damage = gone.lost
	return r, nil
}
