package topology

import (
	"iter"

	"jobledger/internal/storage/rows/rowkey"
	"jobledger/projections"
)

// versions are the view's rows, read as of one revision. No row is ever replaced:
// a change adds a version of each that it touches, so the past costs no more to
// read than the present.
//
// A key is the group, the id, the revision, and whether the row then existed.
type versions struct {
	rows     *projections.Rows
	revision uint64
}

const present, deleted = "+", "-"

// A version is what a key says.
type version struct {
	id, key  string
	revision uint64
	live     bool
}

// history yields a group's versions: by id, and those of one id in order.
func history(rows *projections.Rows, g groupKey) iter.Seq[version] {
	return func(yield func(version) bool) {
		prefix := g.prefix()
		for key := range rows.Ascend(prefix, "") {
			id, rest := rowkey.Cut(key)
			if !yield(version{id, prefix + key, rowkey.ParseSeq(rest), rest[rowkey.Width:] == present}) {
				return
			}
		}
	}
}

// locate returns the key of a row, or "" if there is no such row.
func (v *versions) locate(g groupKey, id string) string {
	prefix := g.prefix() + rowkey.Part(id)
	for rest := range v.rows.Descend(prefix, rowkey.Seq(v.revision+1)) {
		if rest[rowkey.Width:] == present {
			return prefix + rest
		}
		break
	}
	return ""
}

// list returns the key of each row of a group.
func (v *versions) list(g groupKey) map[string]string {
	keys := map[string]string{}
	for at := range history(v.rows, g) {
		switch {
		case at.revision > v.revision:
		case at.live:
			keys[at.id] = at.key
		default:
			delete(keys, at.id)
		}
	}
	return keys
}

// save stores the cells that have changed, as a revision. The keys differ, so
// the order makes no difference.
func (c *cells) save(revision uint64) {
	for key, g := range c.groups {
		prefix := key.prefix()
		for id, cell := range g.cells {
			if !cell.dirty {
				continue
			}
			state := deleted
			if cell.live {
				state = present
			}
			c.stored.rows.Put(prefix+rowkey.Part(id)+rowkey.Seq(revision)+state, cell.value)
		}
	}
}
