package history

import (
	"context"
	"fmt"

	"golang.org/x/mod/sumdb/tlog"

	"jobledger/internal/storage/eventlog"
	"jobledger/internal/storage/format"
	"jobledger/internal/storage/rows/rowcodec"
	"jobledger/internal/storage/rows/rowkey"
	"jobledger/ledger"
	"jobledger/projections"
)

// TreeView is the tree of RFC 6962 over the log, in which event n is leaf n-1.
//
// It keeps only the upper levels, the right edge and the start of each leaf. The rest
// is recomputed from the log, since all the hashes would outweigh small events.
var TreeView = projections.View{Name: "tree", Version: 3, AllEvents: true, Fold: foldTree}

const (
	// Nodes are stored from this level up, each of which covers a block of leaves.
	storedLevel = 8
	blockSize   = 1 << storedLevel

	edges = "e" // level → subtree
	nodes = "n" // level, index → hash
	marks = "m" // index → the marks of a row of leaves
)

// A subtree ends at the event Last.
type subtree struct {
	Last uint64
	Hash tlog.Hash
}

func (s *subtree) Fields(c *rowcodec.Coder) {
	rowcodec.Int(c, &s.Last)
	rowcodec.Bytes(c, s.Hash[:])
}

func edgeKey(level int) string { return edges + string(rune(level)) }

func nodeKey(level int, index uint64) string { return nodes + string(rune(level)) + rowkey.Seq(index) }

func foldTree(rows *projections.Rows, e ledger.Event) {
	hash, leaf, level := tlog.Hash(e.Hash), e.Seq-1, 0
	mark(rows, leaf, hash)
	for leaf>>level&1 == 1 {
		var left subtree
		rows.Get(edgeKey(level), &left)
		hash, level = tlog.NodeHash(left.Hash, hash), level+1
		if level >= storedLevel {
			rows.Put(nodeKey(level, leaf>>level), hash)
		}
	}
	rows.Put(edgeKey(level), &subtree{e.Seq, hash})
}

// blockOf returns the events under the row with a key, if that is a whole block.
func blockOf(key string) (first, last uint64, ok bool) {
	prefix := nodeKey(storedLevel, 0)[:2]
	if len(key) != len(prefix)+rowkey.Width || key[:len(prefix)] != prefix {
		return 0, 0, false
	}
	first = rowkey.ParseSeq(key[len(prefix):])*blockSize + 1
	return first, first + blockSize - 1, true
}

// lastBlock returns the first event of a tree's unfinished block.
func lastBlock(size uint64) uint64 { return size - size%blockSize + 1 }

// CurrentHead returns the head of the tree of every event that was acknowledged
// before the call, as the store saw them when it folded them.
func CurrentHead(ctx context.Context, store *projections.Store) (format.TreeHead, error) {
	var edge format.TreeEdge
	err := store.Read(ctx, TreeView, func(rows *projections.Rows) {
		edge = format.TreeEdge{}
		for level := range 64 {
			var s subtree
			rows.Get(edgeKey(level), &s)
			edge.Restore(level, s.Last, s.Hash)
		}
	})
	return edge.Head(), err
}

// HeadAt returns the head that the tree had at an earlier size.
func HeadAt(ctx context.Context, log *eventlog.Log, store *projections.Store, size uint64) (format.TreeHead, error) {
	head, err := CurrentHead(ctx, store)
	if err != nil || head.Size == size {
		return head, err
	} else if head.Size < size {
		return head, fmt.Errorf("event %d: %w: the log ends at %d", size, ledger.ErrNotFound, head.Size)
	}
	root, err := tlog.TreeHash(int64(size), TreeHashes(ctx, log, store, size))
	return format.TreeHead{Size: size, Root: root}, err
}
