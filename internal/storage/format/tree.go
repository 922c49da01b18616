package format

import (
	"math/bits"

	"golang.org/x/mod/sumdb/tlog"
)

// A TreeHead is the root of the tree of the first Size events.
type TreeHead struct {
	Size uint64
	Root tlog.Hash
}

// A TreeEdge holds, for each set bit of a tree's size, the hash of that subtree.
// It is all that is needed to add leaves. The zero value is the empty tree.
type TreeEdge struct {
	size   uint64
	hashes [64]tlog.Hash
}

// Restore takes up the subtree of a level that ends with the event last.
func (e *TreeEdge) Restore(level int, last uint64, hash tlog.Hash) {
	e.hashes[level], e.size = hash, max(e.size, last)
}

// Add appends a leaf.
func (e *TreeEdge) Add(leaf tlog.Hash) {
	level := 0
	for ; e.size>>level&1 == 1; level++ {
		leaf = tlog.NodeHash(e.hashes[level], leaf)
	}
	e.hashes[level] = leaf
	e.size++
}

// Head returns the tree's head.
func (e *TreeEdge) Head() TreeHead {
	root, _ := tlog.TreeHash(0, nil) // that of no leaves
	for rest := e.size; rest != 0; rest &= rest - 1 {
		if hash := e.hashes[bits.TrailingZeros64(rest)]; rest == e.size {
			root = hash
		} else {
			root = tlog.NodeHash(hash, root)
		}
	}
	return TreeHead{e.size, root}
}
