package backup

import (
	"context"
	"fmt"
	"io"
	"slices"

	"jobledger/internal/inside"
	"jobledger/internal/merkle"
	"jobledger/internal/segment"
	"jobledger/jid"
	"jobledger/ledger"
	"jobledger/projections"
)

// Repair puts back from a packed backup what a ledger has lost, and returns how many events and
// large bodies. The backup's events must give the root that it was signed with, and be those
// that the ledger's tree has seen.
func Repair(ctx context.Context, log *ledger.Log, views *projections.Store, jids *jid.Allocator, packed io.Reader) (events, bodies uint64, err error) {
	files := unpack(packed)
	j := &judge{views: views}
	if j.contents, j.signed, err = Read(ctx, files); err != nil {
		return 0, 0, err
	}
	if events, bodies, err = log.Inside(inside.Key{}).Repair(ctx, j.contents.withLosses(files), j); err != nil {
		return 0, 0, err
	}
	return events, bodies, jids.Raise(ctx, j.contents.LastJID)
}

type judge struct {
	views    *projections.Store
	contents Contents
	signed   merkle.Head
	tree     merkle.Edge
}

// Segment lets the backup fill a hole of which the tree knows no better, and replace an
// event only if the tree is on its side.
func (j *judge) Segment(ctx context.Context, s *segment.Segment, lacking, differing []uint64) error {
	leaves, holes := s.Leaves(), make([][32]byte, s.Last-s.First+1)
	for i, leaf := range leaves {
		j.tree.Add(leaf)
		holes[i] = segment.Entry{Seq: s.First + uint64(i), Lost: "lost"}.Hash()
	}
	head, err := merkle.Current(ctx, j.views)
	if err != nil {
		return err
	}
	unseen, err := merkle.Differing(ctx, j.views, s.First, leaves)
	if err != nil {
		return err
	}
	filled, err := merkle.Differing(ctx, j.views, s.First, holes)
	if err != nil {
		return err
	}
	has := func(seqs []uint64, seq uint64) bool {
		_, found := slices.BinarySearch(seqs, seq)
		return found
	}
	for _, seq := range unseen {
		if has(differing, seq) || has(lacking, seq) && has(filled, seq) && seq <= head.Size {
			return fmt.Errorf("%w: event %d in the backup is not the one that this ledger has seen, so no event was changed. "+
				"Either the backup is another ledger's, or this one has started anew since: then restore it into a new --data directory", ledger.ErrInvalid, seq)
		}
	}
	return nil
}

func (j *judge) RemovedBy(ctx context.Context, jid string) (uint64, error) {
	return j.views.Inside(inside.Key{}).RemovedBy(ctx, jid)
}

func (j *judge) End() error { return j.contents.checkRoot(j.tree.Head(), j.signed) }
