package eventlog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"jobledger/internal/errs"
	"jobledger/internal/result"
	"jobledger/internal/storage/archive"
	"jobledger/internal/storage/format"
	"jobledger/subjects"
)

// A removal's event names this many jobs at most, so that it fits a message.
const jobsAtOnce, maxReason = 500, 4096

// Remove appends the removal as an event, or several if it is large, and
// replaces each event of its jobs by a stub. Their hashes stay, so checkpoints
// and proofs still hold. Records for these jobs are dropped from then on.
//
// It returns the sequence of the first event that it appended. If that is not 0,
// the next [Log.Archive] finishes whatever an error has left undone.
func (l *Log) Remove(ctx context.Context, r result.Removal) (first uint64, err error) {
	switch {
	case !r.Kind.Removes() || len(r.JIDs) == 0 || r.Reason == "":
		return 0, fmt.Errorf("%w: a removal needs a kind, jobs and a reason", errs.ErrInvalid)
	case len(r.Reason)+len(r.User) > maxReason:
		return 0, fmt.Errorf("%w: the reason is longer than the limit of %d bytes", errs.ErrLimit, maxReason)
	}
	var last uint64
	for jids := range slices.Chunk(r.JIDs, jobsAtOnce) {
		part := r
		part.JIDs = jids
		if last, err = l.Note(ctx, r.Kind, part); err != nil {
			return first, err
		}
		first = cmp.Or(first, last)
	}
	l.OnStep("ordered")
	err = l.Archive(ctx, last)
	if err == nil {
		err = l.checkRemoved(ctx, r.JIDs)
	}
	if err != nil {
		err = fmt.Errorf("the removal is recorded as event %d, but is not complete, so its data may still be read: %w", first, err)
	}
	return first, err
}

// checkRemoved fails if a damaged segment may still hold events of some removed jobs.
// It asks the archive, since any run may have been the one to pass that segment by.
func (l *Log) checkRemoved(ctx context.Context, jids []string) error {
	var jobs []archive.Job
	for _, id := range jids {
		jobs = append(jobs, archive.JobOf(id))
	}
	damage, err := l.checkSegments(ctx, func(s archive.Segment) bool { return l.mayHoldAny(ctx, s, jobs) }, nothingMore)
	if damage != nil {
		return damaged{fmt.Errorf("some of its events may remain, since %w", damage[0])}
	}
	return err
}

func (l *Log) mayHoldAny(ctx context.Context, s archive.Segment, jobs []archive.Job) bool {
	return slices.ContainsFunc(jobs, func(j archive.Job) bool { return l.archive.MayHold(ctx, s, j) })
}

func removalIn(m format.Entry) (r archive.Removal, ok bool) {
	if s, _ := subjects.Parse(m.Subject); !s.Kind.Removes() {
		return r, false
	}
	e := format.Decode(m)
	for _, jid := range e.Payload().Removal().JIDs {
		r.JIDs = append(r.JIDs, []byte(jid))
	}
	r.Seq, r.Erases = e.Seq, e.Kind == subjects.Erase
	return r, r.JIDs != nil
}

// applyRemovals does the pending removals. It goes on past a damaged segment, which [Log.checkRemoved] finds.
func (a *archiving) applyRemovals(ctx context.Context) error {
	// Appends have begun to drop these jobs. Some may have come just before.
	a.awaitAppends(ctx)
	head, err := a.Head(ctx)
	if err == nil {
		err = a.extend(ctx, head)
	}
	if err == nil {
		err = a.shredErased(ctx)
	}
	if err != nil {
		return err
	}
	by := map[string]uint64{}
	var jobs []archive.Job
	for _, r := range slices.Backward(a.base.Pending) {
		for _, id := range r.JIDs {
			by[string(id)], jobs = r.Seq, append(jobs, archive.JobOf(string(id)))
		}
	}

	segments := slices.Clone(a.base.Segments)
	for i, s := range segments {
		if !a.mayHoldAny(ctx, s, jobs) {
			continue
		}
		if segments[i], err = a.rewrite(ctx, s, by); errors.Is(err, errs.ErrMissingOrAltered) {
			a.noteDamage(err)
			segments[i] = s
		} else if err != nil {
			return err
		}
	}
	a.OnStep("rewritten")
	// The bodies go while the removal is still pending, so that none is forgotten.
	if err := a.deleteBodies(ctx, by); err != nil {
		return err
	}
	return a.commit(ctx, segments, nil)
}

// shredErased overwrites what the stream still has of the erased jobs.
func (a *archiving) shredErased(ctx context.Context) error {
	for _, r := range a.base.Pending {
		for i := 0; r.Erases && i < len(r.JIDs); i++ {
			if err := a.stream.Shred(ctx, subjects.Job(string(r.JIDs[i])), a.base.Through()); err != nil {
				return err
			}
		}
	}
	return nil
}

func (a *archiving) deleteBodies(ctx context.Context, by map[string]uint64) error {
	bodies, err := a.bodies.List(ctx, func(owner string) bool { return by[format.JIDOf([]byte(owner))] != 0 })
	for i := 0; i < len(bodies) && err == nil; i++ {
		err = a.bodies.Delete(ctx, bodies[i])
	}
	return err
}

// rewrite stores a copy of a segment with stubs for the removed jobs.
func (a *archiving) rewrite(ctx context.Context, s archive.Segment, by map[string]uint64) (archive.Segment, error) {
	old, err := a.archive.Load(ctx, a.base, s)
	if err != nil {
		return s, err
	}
	var next format.Segment
	var leaves [][32]byte
	changed := false
	for m := range old.All() {
		stub := removedBy(m, by, s.Dangling)
		changed = changed || stub.Stub != m.Stub
		next.Add(stub)
		leaves = append(leaves, m.Hash())
	}
	if !changed {
		return s, nil
	}
	stored, _, err := a.putCopy(ctx, &next, leaves)
	return stored.WithDangling(s.Dangling), err
}

// removedBy returns a message, or its stub if its job is among those of some removals.
func removedBy(m format.Entry, removals map[string]uint64, dangling []uint64) format.Entry {
	if seq := removals[format.JIDOf([]byte(m.Subject))]; seq != 0 && m.Stub == nil {
		m.Stub = &format.Stub{Digest: m.Digest(), By: seq, Occurred: format.OccurredOf(m, slices.Contains(dangling, m.Seq))}
	}
	return m
}
