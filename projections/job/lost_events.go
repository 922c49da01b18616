package job

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"jobledger/internal/errs"
	"jobledger/ledger"
	"jobledger/projections"
	"jobledger/subjects"
)

// removed returns the error for a job that was erased or has expired.
func removed(ctx context.Context, log *ledger.Log, jid string, by uint64) error {
	e, err := log.Event(ctx, by)
	if err != nil {
		return err
	}
	verb := map[subjects.Kind]string{subjects.Erase: "was erased", subjects.Expire: "expired"}[e.Kind]
	if verb == "" {
		return fmt.Errorf("%w: job %q is gone, and event %d does not say why: run ledger replay --verify", ledger.ErrDamaged, jid, by)
	}
	return fmt.Errorf("job %q: %w: it %s at %s by event %d (%s)",
		jid, errs.ErrRemoved, verb, e.Recorded.Format(time.RFC3339), by, e.Payload().Reason)
}

// addLost adds what the view folded before the log lost it.
func addLost(rows *projections.Rows, j *Job) {
	summary, h, found := summaryOf(rows, j.JID)
	if !found || h.Seq > j.Seq && j.Status == "" {
		return
	}
	if h.Seq <= j.Seq && (j.Status == "" || h.Published && !j.Published) {
		counts := j.Counts
		j.Summary, j.Counts = summary, counts
		j.lacks(startLost(h.Seq))
	} else if maps.Equal(summary.Counts, j.Counts) {
		return
	}
	prefix := pairKey(parts, j.JID, "")
	for id := range rows.Ascend(prefix, "") {
		var part partRow
		if m := j.Minions[id]; m.Event == nil && rows.Get(prefix+id, &part) && part.Returns != nil && part.Returns[0].Seq <= j.Seq && part.seenBy(rows.Only(), id) {
			m.Outcome, m.Lost, m.part = part.outcome(), true, part
			j.Minions[id] = m
			j.lacks(fmt.Sprintf("event %d, the return of %s, is lost", part.Returns[0].Seq, id))
		}
	}
	if j.Damage != nil {
		j.Counts = Counts{}
		for _, m := range j.Minions {
			j.Counts[m.Verdict]++
		}
		j.Status = j.Counts.Status()
	}
}

func startLost(seq uint64) string {
	return fmt.Sprintf("event %d, which started the job, is lost", seq)
}

// maxDamage bounds the losses that a job lists.
const maxDamage = 10

func withLoss(damage []string, what string) []string {
	if len(damage) < maxDamage && !slices.Contains(damage, what) {
		return append(damage, what)
	}
	return damage
}

func (j *Job) lacks(what string) { j.Damage = withLoss(j.Damage, what) }

// absences are what a job's events tell of those that are gone.
type absences struct {
	removedBy uint64
	lost      []string
}

func (f *absences) note(e ledger.Event) {
	f.removedBy = max(f.removedBy, e.RemovedBy)
	if e.Lost && e.Subject == "" {
		f.lost = withLoss(f.lost, e.Unreadable)
	} else if e.Lost {
		f.lost = withLoss(f.lost, fmt.Sprintf("event %d: %s", e.Seq, e.Unreadable))
	}
}

// absence returns the error for a job of which no publish or return was found.
func (f *absences) absence(jid string) error {
	if f.lost != nil {
		return fmt.Errorf("%w: job %q may be lost: %s", ledger.ErrDamaged, jid, f.lost[0])
	}
	return notFound("job", jid)
}
