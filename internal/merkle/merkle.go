// Package merkle is the tree of RFC 6962 over the log: event n is leaf n-1.
//
// As a view it keeps only the upper levels, the right edge and the start of each leaf.
// The rest is recomputed from the log, since all the hashes would outweigh small events.
package merkle

import (
	"context"
	"fmt"
	"math/bits"

	"golang.org/x/mod/sumdb/tlog"

	"jobledger/internal/row"
	"jobledger/internal/rowkey"
	"jobledger/ledger"
	"jobledger/projections"
)

// A Head is the root of the tree of the first Size events.
type Head struct {
	Size uint64
	Root tlog.Hash
}

// An Edge holds, for each set bit of a tree's size, the hash of that subtree.
// It is all that is needed to add leaves. The zero value is the empty tree.
type Edge struct {
	size   uint64
	hashes [64]tlog.Hash
}

// Add appends a leaf.
func (e *Edge) Add(leaf tlog.Hash) {
	level := 0
	for ; e.size>>level&1 == 1; level++ {
		leaf = tlog.NodeHash(e.hashes[level], leaf)
	}
	e.hashes[level] = leaf
	e.size++
}

// Head returns the tree's head.
func (e *Edge) Head() Head {
	root, _ := tlog.TreeHash(0, nil) // that of no leaves
	for rest := e.size; rest != 0; rest &= rest - 1 {
		if hash := e.hashes[bits.TrailingZeros64(rest)]; rest == e.size {
			root = hash
		} else {
			root = tlog.NodeHash(hash, root)
		}
	}
	return Head{e.size, root}
}

// View is the tree as a view, for [projections.Open].
var View = projections.View{Name: "tree", Version: 3, AllEvents: true, Fold: fold}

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

func (s *subtree) Fields(c *row.Coder) {
	row.Int(c, &s.Last)
	row.Bytes(c, s.Hash[:])
}

func edgeKey(level int) string { return edges + string(rune(level)) }

func nodeKey(level int, index uint64) string { return nodes + string(rune(level)) + rowkey.Seq(index) }

func fold(rows *projections.Rows, e ledger.Event) {
	hash, leaf, level := tlog.Hash(e.Hash), e.Seq-1, 0
	mark(rows, leaf, hash)
	for leaf>>level&1 == 1 {
		var left subtree
		rows.Get(edgeKey(level), &left)
		if hash, level = tlog.NodeHash(left.Hash, hash), level+1; level >= storedLevel {
			rows.Put(nodeKey(level, leaf>>level), hash)
		}
	}
	rows.Put(edgeKey(level), &subtree{e.Seq, hash})
}

// Covers returns the events under the row with a key, if that is a whole block.
func Covers(key string) (first, last uint64, ok bool) {
	prefix := nodeKey(storedLevel, 0)[:2]
	if len(key) != len(prefix)+rowkey.Width || key[:len(prefix)] != prefix {
		return 0, 0, false
	}
	first = rowkey.ParseSeq(key[len(prefix):])*blockSize + 1
	return first, first + blockSize - 1, true
}

// Tail returns the first event of a tree's unfinished block.
func Tail(size uint64) uint64 { return size - size%blockSize + 1 }

// Current returns the head of the tree of every event that was acknowledged
// before the call, as the store saw them when it folded them.
func Current(ctx context.Context, store *projections.Store) (Head, error) {
	var edge Edge
	err := store.Read(ctx, View, func(rows *projections.Rows) {
		edge = Edge{}
		for level := range edge.hashes {
			var s subtree
			rows.Get(edgeKey(level), &s)
			edge.hashes[level], edge.size = s.Hash, max(edge.size, s.Last)
		}
	})
	return edge.Head(), err
}

// At returns the head that the tree had at an earlier size.
func At(ctx context.Context, log *ledger.Log, store *projections.Store, size uint64) (Head, error) {
	head, err := Current(ctx, store)
	if err != nil || head.Size == size {
		return head, err
	} else if head.Size < size {
		return head, fmt.Errorf("event %d: %w: the log ends at %d", size, ledger.ErrNotFound, head.Size)
	}
	root, err := tlog.TreeHash(int64(size), NewHashes(ctx, log, store, size))
	return Head{size, root}, err
}
