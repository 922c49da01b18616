package projections

import (
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2"
)

// A draft holds the rows that a view's fold has lately read or written. Most events
// touch what the last one did, and only the final value of such a row reaches Pebble.
// The fold is the only writer, so a draft stays true from one batch to the next.
type draft struct {
	cells map[string]*cell
	dirty []*cell
	// held is about the memory of the cells, and unwritten what the dirty ones would add to a batch.
	held, unwritten int
}

type cell struct {
	key   string
	value []byte // empty if there is no such row
	dirty bool
}

const (
	cellSize   = 128
	draftBytes = 16 << 20
)

// cell returns the cell of a key, which is new and empty unless it is known.
func (d *draft) cell(key string) (c *cell, known bool) {
	if c, known = d.cells[key]; !known {
		c = &cell{key: key}
		d.cells[key], d.held = c, d.held+cellSize+len(key)
	}
	return c, known
}

func (d *draft) fill(c *cell, value []byte) {
	d.held += cap(value) - cap(c.value)
	c.value = value
}

func (d *draft) write(c *cell, value []byte) {
	d.fill(c, value)
	if !c.dirty {
		c.dirty, d.dirty, d.unwritten = true, append(d.dirty, c), d.unwritten+len(c.key)+len(value)
	}
}

// spill writes the dirty cells, in the order in which Pebble takes them fastest.
// It forgets all if they have grown too many.
func (d *draft) spill(to *pebble.Batch, prefix string) (err error) {
	slices.SortFunc(d.dirty, func(a, b *cell) int { return strings.Compare(a.key, b.key) })
	key := []byte(prefix)
	for _, c := range d.dirty {
		c.dirty, key = false, append(key[:len(prefix)], c.key...)
		if len(c.value) == 0 {
			err = to.Delete(key, nil)
		} else {
			err = to.Set(key, c.value, nil)
		}
		if err != nil {
			return err
		}
	}
	d.dirty, d.unwritten = nil, 0
	if d.held > draftBytes {
		clear(d.cells)
		d.held = 0
	}
	return nil
}
