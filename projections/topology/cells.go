package topology

import (
	"iter"
	"slices"

	"jobledger/internal/storage/rows/rowkey"
)

// cells are a topology's rows in memory: all of them, or those that have been
// read from a stored revision and those that have changed since.
type cells struct {
	stored *versions // or nil
	groups map[groupKey]*group
}

// A group is the rows of one table that have one owner.
type (
	groupKey struct{ table, owner string }
	group    struct {
		cells map[string]*cell
		// complete is true once every stored row has a cell.
		complete bool
	}
)

func (k groupKey) prefix() string { return k.table + rowkey.Part(k.owner) }

type cell struct {
	value any
	// key is where the row is stored, if it is. Its value is read on demand.
	key         string
	live, dirty bool
}

func (c *cells) group(key groupKey) *group {
	g := c.groups[key]
	if g == nil {
		if c.groups == nil {
			c.groups = map[groupKey]*group{}
		}
		g = &group{cells: map[string]*cell{}, complete: c.stored == nil}
		c.groups[key] = g
	}
	return g
}

// find returns a row's cell, which is nil or not live if there is no such row.
func (c *cells) find(key groupKey, id string) *cell {
	if c.stored == nil && c.groups[key] == nil {
		return nil
	}
	g := c.group(key)
	if g.cells[id] == nil && !g.complete {
		at := c.stored.locate(key, id)
		g.cells[id] = &cell{key: at, live: at != ""}
	}
	return g.cells[id]
}

func (c *cells) put(key groupKey, id string, value any) {
	g := c.group(key)
	g.cells[id] = &cell{value: value, live: true, dirty: true}
}

// A table is a kind of row. Its values must not be changed in place.
type table[V any] string

func (tb table[V]) has(t *Topology, owner, id string) bool {
	c := t.find(groupKey{string(tb), owner}, id)
	return c != nil && c.live
}

func (tb table[V]) get(t *Topology, owner, id string) (value V, ok bool) {
	c := t.find(groupKey{string(tb), owner}, id)
	if c == nil || !c.live {
		return value, false
	}
	if c.value == nil {
		t.stored.rows.Get(c.key, &value)
		c.value = value
	}
	return c.value.(V), true
}

func (tb table[V]) put(t *Topology, owner, id string, value V) {
	t.put(groupKey{string(tb), owner}, id, value)
}

func (tb table[V]) delete(t *Topology, owner, id string) {
	key := groupKey{string(tb), owner}
	if t.stored != nil {
		if tb.has(t, owner, id) {
			t.group(key).cells[id] = &cell{dirty: true}
		}
	} else if g := t.groups[key]; g != nil {
		delete(g.cells, id)
		if len(g.cells) == 0 {
			delete(t.groups, key)
		}
	}
}

// all yields an owner's ids in no order.
func (tb table[V]) all(t *Topology, owner string) iter.Seq[string] {
	return func(yield func(string) bool) {
		key := groupKey{string(tb), owner}
		if t.stored == nil && t.groups[key] == nil {
			return
		}
		g := t.group(key)
		if !g.complete {
			for id, at := range t.stored.list(key) {
				if g.cells[id] == nil {
					g.cells[id] = &cell{key: at, live: true}
				}
			}
			g.complete = true
		}
		for id, c := range g.cells {
			if c.live && !yield(id) {
				return
			}
		}
	}
}

// sorted returns an owner's ids. It is never nil.
func (tb table[V]) sorted(t *Topology, owner string) []string {
	ids := slices.AppendSeq([]string{}, tb.all(t, owner))
	slices.Sort(ids)
	return ids
}

func (tb table[V]) any(t *Topology, owner string) bool {
	for range tb.all(t, owner) {
		return true
	}
	return false
}

// pair joins two ids into one, and rowkey.Cut takes them apart.
func pair(a, b string) string { return rowkey.Part(a) + b }
