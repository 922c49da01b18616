package projections

import (
	"context"

	"jobledger/ledger"
	"jobledger/subjects"
)

// removedKey, with a JID, holds the sequence of the event that removed that job.
const removedKey = "removed/"

// admit notes the jobs that an event removes, and makes a stub of an event whose
// job is removed already: a straggler revives nothing. It decodes the payload for all views.
func (r *runner) admit(rows *Rows, e ledger.Event) ledger.Event {
	switch {
	case e.Kind.Removes():
		for _, jid := range e.Payload().Removal().JIDs {
			if !rows.Get(removedKey+jid, nil) {
				rows.Put(removedKey+jid, e.Seq)
			}
		}
		r.at.Removals++
		if e.Kind == subjects.Erase {
			r.at.Erasures++
		}
	case e.Kind != "" && rows.Get(removedKey+e.JID, &e.RemovedBy):
		e.Kind, e.Data = "", nil
	}
	e.Record = e.Decoded()
	return e
}

// RemovedBy returns the sequence of the event that erased or expired a job, or 0.
func (s *Store) RemovedBy(ctx context.Context, jid string) (seq uint64, err error) {
	err = s.read(ctx, storeRows, func(rows *Rows) { rows.Get(removedKey+jid, &seq) })
	return seq, err
}
