package eventlog

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"jobledger/internal/errs"
	"jobledger/internal/storage/archive"
	"jobledger/internal/storage/format"
)

// A RepairCheck decides what a repair may take from the backup.
type RepairCheck interface {
	// Segment is shown each segment of the backup in turn, with the sequences in it at which the
	// log has nothing and those at which it has another event. Unless it fails, the backup's are taken.
	Segment(ctx context.Context, s *format.Segment, lacking, differing []uint64) error
	// RemovedBy returns the sequence of the event that removed a job, or 0. The log may have lost that.
	RemovedBy(ctx context.Context, jid string) (uint64, error)
	// End has the last word.
	End() error
}

// A repair is one run of [Log.Repair].
type repair struct {
	archiving
	from  *Log
	check RepairCheck
	// removed has, by JID, the sequence of a removal that may be newer than the backup, or 0.
	removed        map[string]uint64
	events, bodies uint64
}

// Repair puts back from a backup the events and large bodies that the log has lost, and
// returns how many. All that is newer stays, and so does what has been removed since.
// It asks for files as [Log.Restore] does.
func (l *Log) Repair(ctx context.Context, files Files, check RepairCheck) (events, bodies uint64, err error) {
	if err := l.Writable(); err != nil {
		return 0, 0, err
	}
	if head, err := l.Head(ctx); err != nil {
		return 0, 0, err
	} else if head == 0 {
		return 0, 0, fmt.Errorf("%w: this ledger is empty: use ledger restore, which also brings back the tokens and the redaction rules", errs.ErrInvalid)
	}
	r := &repair{archiving: archiving{Log: l}, check: check, removed: map[string]uint64{}}
	if r.from, err = OpenBackup(ctx, files); err != nil {
		return 0, 0, err
	}
	l.holdMerges(ctx)
	err = l.withArchiveLock(ctx, func() error { return r.mendAll(ctx) })
	if errors.Is(err, archive.ErrChanged) {
		err = fmt.Errorf("%w: another server has changed the archive meanwhile: run the repair again", errs.ErrUnavailable)
	}
	if err == nil {
		a := &archiving{Log: l}
		err = a.run(ctx, a.all)
		l.damage.forget()
	}
	return r.events, r.bodies, classify(ctx, "repair", err)
}

func (r *repair) mendAll(ctx context.Context) error {
	if err := r.salvage(ctx); err != nil {
		return err
	}
	listed, _ := r.from.manifest(ctx) // in memory
	for m, err := range r.walk(ctx, Filter{After: listed.Through()}, false) {
		if err != nil {
			return err
		}
		removal, _ := removalIn(m)
		for _, jid := range removal.JIDs {
			if r.removed[string(jid)] == 0 {
				r.removed[string(jid)] = removal.Seq
			}
		}
	}
	var segments []archive.Segment
	for _, theirs := range listed.Segments {
		s, err := r.mend(ctx, listed, theirs)
		if err != nil {
			return err
		}
		segments = append(segments, s)
	}
	newer, err := r.after(ctx, listed.Through())
	if err == nil {
		err = r.check.End()
	}
	if err != nil {
		return err
	}
	r.appending.Lock()
	defer r.appending.Unlock()
	if err := r.commit(ctx, append(segments, newer...), r.base.Pending); err != nil {
		return err
	}
	if head, err := r.Head(ctx); err != nil || head >= r.base.Through() {
		return err
	}
	return r.stream.PurgeThrough(ctx, r.base.Through())
}

// mend returns the segment to take the place of one of the backup's.
func (r *repair) mend(ctx context.Context, listed *archive.Manifest, theirs archive.Segment) (archive.Segment, error) {
	saved, err := r.from.archive.Load(ctx, listed, theirs)
	if err != nil {
		return theirs, fmt.Errorf("in the backup, %w", err)
	}
	ours, whole, err := r.existing(ctx, theirs)
	if err != nil {
		return theirs, err
	}
	merged, lacking, differing, err := r.merge(ctx, saved, theirs.Dangling)
	if err == nil {
		err = r.check.Segment(ctx, saved, lacking, differing)
	}
	for i := 0; err == nil && i < len(theirs.Bodies); i++ {
		err = r.mendBody(ctx, merged.At(merged.Search(theirs.Bodies[i])))
	}
	taken := uint64(len(lacking) + len(differing))
	if err != nil || whole && taken == 0 {
		return ours, err
	}
	r.events += taken
	stored, _, err := r.store.Put(ctx, merged)
	return stored.WithDangling(theirs.Dangling), err
}

// existing returns the archive's segment of the same sequences, if that is whole.
func (r *repair) existing(ctx context.Context, theirs archive.Segment) (ours archive.Segment, whole bool, err error) {
	i := slices.IndexFunc(r.base.Segments, func(s archive.Segment) bool { return s.First == theirs.First && s.Last == theirs.Last })
	if i < 0 {
		return ours, false, nil
	}
	ours = r.base.Segments[i]
	if err = r.archive.Check(ctx, r.base, ours); err == nil {
		_, err = r.store.Fetch(ctx, ours.Index)
	}
	if errors.Is(err, errs.ErrMissingOrAltered) {
		return ours, false, nil
	}
	return ours, err == nil && slices.Equal(ours.Dangling, theirs.Dangling), err
}

// merge returns the log's events at the sequences of a segment, with the segment's where they differ.
func (r *repair) merge(ctx context.Context, saved *format.Segment, dangling []uint64) (_ *format.Segment, lacking, differing []uint64, _ error) {
	merged := &format.Segment{}
	add := func(ours format.Entry) (err error) {
		i := saved.Search(ours.Seq)
		switch {
		case i == saved.Len() || saved.At(i).Seq != ours.Seq || saved.At(i).Hash() == ours.Hash():
			merged.Add(ours)
			return nil
		case ours.Lost != "":
			lacking = append(lacking, ours.Seq)
		default:
			differing = append(differing, ours.Seq)
		}
		jid := format.JIDOf(saved.Subject(i))
		if _, known := r.removed[jid]; !known && jid != "" {
			r.removed[jid], err = r.check.RemovedBy(ctx, jid)
		}
		merged.Add(removedBy(saved.At(i), r.removed, dangling))
		return err
	}
	for m, err := range r.walk(ctx, Filter{After: saved.First - 1, Through: saved.Last}, false) {
		if err == nil {
			err = add(m)
		}
		if err != nil {
			return nil, nil, nil, err
		}
	}
	for seq := max(merged.Last+1, saved.First); seq <= saved.Last; seq++ {
		if err := add(format.Entry{Seq: seq, Lost: gone}); err != nil {
			return nil, nil, nil, err
		}
	}
	return merged, lacking, differing, nil
}

func (r *repair) mendBody(ctx context.Context, m format.Entry) error {
	content, err := r.from.backup.File(ctx, archive.BodyFile(m.Seq))
	if err != nil {
		return fmt.Errorf("the body of event %d is %w", m.Seq, err)
	} else if m.Stub != nil || r.removed[format.JIDOf([]byte(m.Subject))] != 0 {
		return nil
	} else if p, _ := format.PointerOf(m); m.Replaces != nil && p.Check(content) != nil {
		return nil // the backup is older than the redaction
	}
	installed, err := r.installBody(ctx, m, content)
	if installed {
		r.bodies++
	}
	return err
}

// after returns the archive's segments of the events after a sequence.
func (r *repair) after(ctx context.Context, seq uint64) ([]archive.Segment, error) {
	newer := slices.Clone(r.base.From(seq + 1))
	if len(newer) == 0 || newer[0].First > seq {
		return newer, nil
	}
	var rest format.Segment
	for m, err := range r.walk(ctx, Filter{After: seq, Through: newer[0].Last}, false) {
		if err != nil {
			return nil, err
		}
		rest.Add(m)
	}
	stored, _, err := r.store.Put(ctx, &rest)
	newer[0] = stored.WithDangling(newer[0].Dangling)
	return newer, err
}
