package projections

import (
	"context"

	"jobledger/ledger"
	"jobledger/subjects"
)

// removedKey, with a JID, holds the sequence of the event that removed that job.
const removedKey = "removed/"

// admit notes the jobs that an event removes, and makes a stub of an event whose
// job is removed already: a straggler revives nothing. All passes write the same
// rows, and one that is behind ignores the removals that it has yet to meet.
func (p *pass) admit(e *ledger.Event) {
	rows := p.own
	var by uint64
	switch {
	case e.Kind.Removes():
		for _, jid := range e.Payload().Removal().JIDs {
			if !rows.Get(removedKey+jid, nil) {
				rows.Put(removedKey+jid, e.Seq)
			}
		}
		p.at.Removals++
		if e.Kind == subjects.Erase {
			p.at.Erasures++
		}
	case e.Kind != "" && rows.Get(removedKey+e.JID, &by) && by < e.Seq:
		e.Kind, e.Data, e.RemovedBy = "", nil, by
		e.Record = e.Decoded()
	}
}

// RemovedBy returns the sequence of the event that erased or expired a job, or 0.
func (s *Store) RemovedBy(ctx context.Context, jid string) (seq uint64, err error) {
	err = s.read(ctx, scope{}, func(rows *Rows) { rows.Get(removedKey+jid, &seq) })
	return seq, err
}
