package ledger

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"jobledger/internal/pack"
	"jobledger/internal/payload"
	"jobledger/subjects"
)

// NoteGap appends a master's or a minion's word that it has lost records, which
// [payload.GapOf] reads. A repeat under the same id is a [Duplicate], until the first is archived.
func (l insider) NoteGap(ctx context.Context, id string, r Record) (Receipt, error) {
	if l.backup != nil {
		return Receipt{}, errReadOnly
	}
	r.Kind, r.Occurred = subjects.Gap, time.Now()
	if err := cmp.Or(checkID("gap's id", id), r.check()); err != nil {
		return Receipt{}, err
	}
	msg, err := l.draft(ctx, r, nil)
	if err == nil && !l.fits(msg) {
		r.Data = pack.Set(r.Data, "jids", nil) // its period still tells which jobs it may touch
		msg, err = l.draft(ctx, r, nil)
	}
	if err != nil {
		return Receipt{}, err
	}
	return persist(ctx, func() (Receipt, error) {
		seq, taken, err := l.claim(ctx, subjects.Subject{Kind: subjects.Gap, Variant: id}, msg)
		if taken != nil {
			return Receipt{Seq: taken.Seq, Outcome: Duplicate}, nil
		}
		return Receipt{Seq: seq, Outcome: Stored}, err
	})
}

func checkGap(r Record) error {
	if err := checkData(r.Data); err != nil {
		return err
	}
	gap, ok := payload.GapOf(r.Data)
	switch {
	case !ok || gap.Until.Before(gap.From):
		return fmt.Errorf("%w: a gap needs a count above 0, the times from and until in that order, and as jids a list of strings or nothing", ErrInvalid)
	case !slices.Contains(payload.GapCauses, gap.Cause):
		return fmt.Errorf("%w: the cause of a gap must be one of %v", ErrInvalid, payload.GapCauses)
	case (r.Master == "") == (gap.Minion == ""):
		return fmt.Errorf("%w: a gap names either the master or the minion that lost the records", ErrInvalid)
	case len(gap.JIDs) > payload.MaxGapJobs:
		return fmt.Errorf("%w: a gap lists more JIDs than the limit of %d", ErrLimit, payload.MaxGapJobs)
	}
	for _, jid := range gap.JIDs {
		if err := checkID("JID", jid); err != nil {
			return err
		}
	}
	return cmp.Or(checkLength("master id", r.Master), checkLength("minion id", gap.Minion))
}
