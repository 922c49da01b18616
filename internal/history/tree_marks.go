package history

import (
	"context"
	"fmt"
	"slices"

	"jobledger/internal/storage/eventlog"
	"jobledger/internal/storage/rows/rowcodec"
	"jobledger/internal/storage/rows/rowkey"
	"jobledger/ledger"
	"jobledger/projections"
)

// A mark is the start of a leaf. It tells which event an accident has changed, with no
// need for its neighbours. Against a forger there are checkpoints.
const markSize, marksPerRow = 4, 64

type markRow [marksPerRow * markSize]byte

func (r *markRow) Fields(c *rowcodec.Coder) { rowcodec.Bytes(c, r[:]) }

func (r *markRow) of(leaf uint64) []byte { return r[leaf%marksPerRow*markSize:][:markSize] }

func markKey(leaf uint64) string { return marks + rowkey.Seq(leaf/marksPerRow) }

func mark(rows *projections.Rows, leaf uint64, hash [32]byte) {
	var r markRow
	rows.Get(markKey(leaf), &r)
	copy(r.of(leaf), hash[:])
	rows.Put(markKey(leaf), &r)
}

// differing returns the events, of those from first on, whose leaves the store has folded otherwise or not at all.
func differing(ctx context.Context, store *projections.Store, first uint64, leaves [][32]byte) (seqs []uint64, _ error) {
	err := store.Read(ctx, TreeView, func(rows *projections.Rows) {
		var r markRow
		seqs = nil
		for i, hash := range leaves {
			leaf := first - 1 + uint64(i)
			if i == 0 || leaf%marksPerRow == 0 {
				r = markRow{}
				rows.Get(markKey(leaf), &r)
			}
			if string(r.of(leaf)) != string(hash[:markSize]) {
				seqs = append(seqs, leaf+1)
			}
		}
	})
	return seqs, err
}

// DiffersFromTree reports whether the log has any event that the store has folded otherwise, or as lost.
func DiffersFromTree(ctx context.Context, log *eventlog.Log, store *projections.Store) (bool, error) {
	head, err := CurrentHead(ctx, store)
	for after := uint64(0); after < head.Size && err == nil; after += comparedAtOnce {
		var leaves [][32]byte
		lost := map[uint64]bool{}
		for m, err := range log.Messages(ctx, ledger.Filter{After: after, Through: min(after+comparedAtOnce, head.Size)}) {
			if err != nil {
				return false, err
			}
			leaves, lost[m.Seq] = append(leaves, m.Hash()), m.Lost != ""
		}
		var seqs []uint64
		seqs, err = differing(ctx, store, after+1, leaves)
		if slices.ContainsFunc(seqs, func(seq uint64) bool { return !lost[seq] }) {
			return true, nil
		}
	}
	return false, err
}

const comparedAtOnce = 1 << 16

// TreeCheck returns the store's tree as a [eventlog.Tree].
func TreeCheck(store *projections.Store) eventlog.Tree {
	return func(ctx context.Context, first uint64, leaves [][32]byte) error {
		seqs, err := differing(ctx, store, first, leaves)
		if err != nil || seqs == nil {
			return err
		}
		return fmt.Errorf("%w: the stream no longer has event %d as this server saw it (%d in all), so nothing from there on is archived or purged: "+
			"put the stream's files back if you can, or else accept the loss with ledger replay --rebuild", ledger.ErrDamaged, seqs[0], len(seqs))
	}
}
