package history

import (
	"context"
	"fmt"
	"io"
	"slices"

	"jobledger/internal/api"
	"jobledger/internal/auth"
	"jobledger/internal/storage/eventlog"
	"jobledger/internal/storage/format"
	"jobledger/jid"
	"jobledger/ledger"
	"jobledger/projections"
)

// Repair puts back from a packed backup the events, large bodies and tokens that a ledger has
// lost, and counts them. The backup's events must give the root that it was signed with, and be
// those that the ledger's tree has seen.
func Repair(ctx context.Context, log *eventlog.Log, views *projections.Store, jids *jid.Allocator, tokens *auth.Store, packed io.Reader) (done api.Repaired, err error) {
	files := unpack(packed)
	c := &repairCheck{views: views}
	if c.contents, c.signed, err = ReadBackup(ctx, files); err != nil {
		return done, err
	}
	if done.Events, done.Bodies, err = log.Repair(ctx, c.contents.withLosses(files), c); err != nil {
		return done, err
	}
	if err := jids.Raise(ctx, c.contents.LastJID); err != nil {
		return done, err
	}
	// An empty backup fits any ledger, so its tokens could be another's.
	if saved := c.contents.access; saved != nil && c.signed.Size > 0 {
		done.Tokens, err = tokens.Repair(ctx, saved.Tokens)
	}
	return done, err
}

type repairCheck struct {
	views    *projections.Store
	contents Backup
	signed   format.TreeHead
	tree     format.TreeEdge
}

// Segment lets the backup fill a hole of which the tree knows no better, and replace an
// event only if the tree is on its side.
func (c *repairCheck) Segment(ctx context.Context, s *format.Segment, lacking, altered []uint64) error {
	leaves, holes := s.Leaves(), make([][32]byte, s.Last-s.First+1)
	for i, leaf := range leaves {
		c.tree.Add(leaf)
		holes[i] = format.Entry{Seq: s.First + uint64(i), Lost: "lost"}.Hash()
	}
	head, err := CurrentHead(ctx, c.views)
	if err != nil {
		return err
	}
	unseen, err := differing(ctx, c.views, s.First, leaves)
	if err != nil {
		return err
	}
	filled, err := differing(ctx, c.views, s.First, holes)
	if err != nil {
		return err
	}
	has := func(seqs []uint64, seq uint64) bool {
		_, found := slices.BinarySearch(seqs, seq)
		return found
	}
	for _, seq := range unseen {
		if has(altered, seq) || has(lacking, seq) && has(filled, seq) && seq <= head.Size {
			return fmt.Errorf("%w: event %d in the backup is not the one that this ledger has seen, so no event was changed. "+
				"Either the backup is another ledger's, or this one has started anew since: then restore it into a new --data directory", ledger.ErrInvalid, seq)
		}
	}
	return nil
}

func (c *repairCheck) RemovedBy(ctx context.Context, jid string) (uint64, error) {
	return c.views.RemovedBy(ctx, jid)
}

func (c *repairCheck) End() error { return c.contents.checkRoot(c.tree.Head(), c.signed) }
