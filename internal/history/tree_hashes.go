package history

import (
	"context"
	"fmt"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/mod/sumdb/tlog"

	"jobledger/internal/storage/eventlog"
	"jobledger/internal/storage/format"
	"jobledger/ledger"
	"jobledger/projections"
)

// TreeHashes returns a reader of the hashes in the tree of the first size events.
// It takes the upper ones from the store, and computes the lower from the log.
func TreeHashes(ctx context.Context, log *eventlog.Log, store *projections.Store, size uint64) tlog.HashReader {
	blocks, _ := lru.New[uint64, []tlog.Hash](4) // only a size below one fails
	upper := map[int64]tlog.Hash{}

	leaves := func(block uint64) ([]tlog.Hash, error) {
		hashes, ok := blocks.Get(block)
		if ok {
			return hashes, nil
		}
		for m, err := range log.Messages(ctx, ledger.Filter{After: block * blockSize, Through: min((block+1)*blockSize, size)}) {
			if err != nil {
				return nil, err
			}
			hashes = append(hashes, m.Hash())
		}
		blocks.Add(block, hashes)
		return hashes, nil
	}
	read := func(index int64) (hash tlog.Hash, err error) {
		level, n := tlog.SplitStoredHashIndex(index)
		if level >= storedLevel {
			hash, known := upper[index]
			if !known {
				err = store.Read(ctx, TreeView, func(rows *projections.Rows) { rows.Get(nodeKey(level, uint64(n)), &hash) })
				upper[index] = hash
			}
			return hash, err
		}
		first := uint64(n) << level
		block, err := leaves(first / blockSize)
		from, to := int(first%blockSize), int(first%blockSize)+1<<level
		if err == nil && to > len(block) {
			err = fmt.Errorf("%w: the log ends before event %d", ledger.ErrDamaged, first+1<<level)
		}
		if err != nil {
			return hash, err
		}
		var edge format.TreeEdge
		for _, leaf := range block[from:to] {
			edge.Add(leaf)
		}
		return edge.Head().Root, nil
	}
	return tlog.HashReaderFunc(func(indexes []int64) (_ []tlog.Hash, err error) {
		hashes := make([]tlog.Hash, len(indexes))
		for i := 0; i < len(indexes) && err == nil; i++ {
			hashes[i], err = read(indexes[i])
		}
		return hashes, err
	})
}
