package job

import (
	"cmp"
	"context"

	"jobledger/ledger"
	"jobledger/projections"
)

// Annotate adds to a job what [Show] has beyond [Read], as of its Seq.
func Annotate(ctx context.Context, store *projections.Store, j *Job) error {
	return store.Read(ctx, View, func(rows *projections.Rows) {
		addLost(rows, j)
		relate(rows, j)
	})
}

// relate adds what other jobs, and gaps, tell of a job.
func relate(rows *projections.Rows, j *Job) {
	markGaps(rows, j)
	j.Parent, j.Children = parentOf(rows, j.JID, j.Seq), children(rows, j.JID, j.Seq, map[string]bool{})
	wasProbed := hasRows(rows, pairKey(probeResults, j.JID, ""))
	for id, m := range j.Minions {
		if len(m.refs()) == 0 && (wasProbed || m.part.Slice != "") {
			m.RunningAt = probedBy(rows, cmp.Or(m.part.Slice, j.JID), id, j.Seq).Running.Occurred.UTC()
			j.Minions[id] = m
		}
	}
}

// Show is [Read] with what only other jobs can tell: its parent, its children, its
// gaps, and when probes last found it running. It also has what the view remembers of
// events that the log has lost, even if those are all.
func Show(ctx context.Context, log *ledger.Log, store *projections.Store, jid string, only ...Filter) (Job, error) {
	head, err := log.Head(ctx)
	if err != nil {
		return Job{}, err
	}
	return show(ctx, log, store, jid, head, only)
}

// ShowAt is [Show] as it was at a sequence. It reads only the events of that
// job and of its children.
func ShowAt(ctx context.Context, log *ledger.Log, store *projections.Store, jid string, seq uint64, only ...Filter) (Job, error) {
	j, err := show(ctx, log, store, jid, seq, only)
	if err == nil {
		err = rewind(ctx, log, j.Children, seq)
	}
	return j, err
}

func show(ctx context.Context, log *ledger.Log, store *projections.Store, jid string, seq uint64, only []Filter) (Job, error) {
	r, err := read(ctx, log, jid, seq, only...)
	if err != nil {
		return Job{}, err
	}
	j, unknown := r.job()
	if r.removedBy != 0 {
		return Job{}, removed(ctx, log, jid, r.removedBy)
	}
	// The view knows of a removal before the log's events are replaced.
	if err := checkRemoved(ctx, log, store, jid); err != nil {
		return Job{}, err
	}
	if err := Annotate(ctx, store, &j); err != nil || j.Status != "" {
		return j, err
	}
	return Job{}, mentionGaps(unknown, j.Gaps)
}

func rewind(ctx context.Context, log *ledger.Log, tree []Child, seq uint64) error {
	for i, child := range tree {
		r, err := read(ctx, log, child.Summary.JID, seq, Nobody)
		if err != nil {
			return err
		}
		tree[i].Summary, _, _ = r.summary()
		if err := rewind(ctx, log, child.Children, seq); err != nil {
			return err
		}
	}
	return nil
}
