package eventlog

import (
	"context"
	"errors"
	"slices"
	"strings"

	"jobledger/internal/errs"
	"jobledger/internal/storage/archive"
	"jobledger/internal/storage/format"
)

// salvage makes the manifest reach the stream again, from the segments that the object
// store still has. Where it has none, the events are listed as lost.
func (a *archiving) salvage(ctx context.Context) (err error) {
	if a.base, err = a.manifest(ctx); errors.Is(err, errs.ErrDamaged) {
		a.base, err = a.store.Blank(ctx)
	}
	if err != nil {
		return err
	}
	info, err := a.info(ctx)
	if err != nil {
		return err
	}
	end := max(info.State.FirstSeq, 1) - 1
	if a.base.Through() >= end && !a.base.IsBlank() {
		return nil
	}
	loose, err := a.looseSegments(ctx)
	if err != nil {
		return err
	}
	segments, pending := a.base.Segments, a.base.Pending
	for next := a.base.Through() + 1; next <= end; next = segments[len(segments)-1].Last + 1 {
		found, ok := loose[next]
		if !ok {
			var lost format.Segment
			for seq := next; seq <= end && loose[seq].First == 0 && (seq == next || !lost.Full()); seq++ {
				lost.Add(format.Entry{Seq: seq, Lost: gone})
			}
			if found.Segment, _, err = a.store.Put(ctx, &lost); err != nil {
				return err
			}
		}
		// A segment may be from before a removal, and carrying one out again does no harm.
		segments, pending = append(slices.Clip(segments), found.Segment), append(slices.Clip(pending), found.removals...)
	}
	return a.commit(ctx, segments, pending)
}

type looseSegment struct {
	archive.Segment
	removals []archive.Removal
}

// looseSegments stores anew the whole segments that the manifest ends before, and returns them by their first sequence.
func (a *archiving) looseSegments(ctx context.Context) (map[uint64]looseSegment, error) {
	refs, err := a.store.Objects(ctx)
	loose := map[uint64]looseSegment{}
	for _, ref := range refs {
		if !strings.HasPrefix(ref.Name, "segment/") {
			continue
		}
		stored, err := a.store.Fetch(ctx, ref)
		if errors.Is(err, errs.ErrMissingOrAltered) {
			continue
		} else if err != nil {
			return nil, err
		}
		entries, err := format.DecodeSegment(stored)
		if err != nil {
			return nil, err
		} else if entries.First <= a.base.Through() || entries.Last < loose[entries.First].Last {
			continue
		}
		var found looseSegment
		if found.Segment, _, err = a.store.Install(ctx, archive.Segment{First: entries.First, Last: entries.Last}, stored); err != nil {
			return nil, err
		}
		dangling, err := a.danglingIn(ctx, found.Segment, entries)
		if err != nil {
			return nil, err
		}
		found.Segment = found.WithDangling(dangling)
		for i := range entries.Len() {
			if r, ok := removalIn(entries.At(i)); ok {
				found.removals = append(found.removals, r)
			}
		}
		loose[entries.First] = found
	}
	return loose, err
}
