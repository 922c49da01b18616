package projections

import (
	"errors"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2"
)

// A draft holds the rows that a view's fold has lately read or written. Most events
// touch what the last one did, and only the final value of such a row reaches Pebble.
// The fold is the only writer, so a draft stays true from one batch to the next.
type draft struct {
	db *pebble.DB
	// spilled has the writes that a scan had to see, or that the cells had no room for. It may be nil.
	spilled *pebble.Batch
	cells   map[string]*cell
	dirty   []*cell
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
	framing    = 16 // of a row in a batch, with its table's name
	draftBytes = 16 << 20
)

// cell returns the cell of a key, which is new and empty unless it is known.
func (d *draft) cell(key string) (c *cell, known bool) {
	if c, known = d.cells[key]; !known {
		c = &cell{key: strings.Clone(key)} // so that callers can build keys on the stack
		d.cells[c.key], d.held = c, d.held+cellSize+len(key)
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
		c.dirty, d.dirty, d.unwritten = true, append(d.dirty, c), d.unwritten+framing+len(c.key)+len(value)
	}
}

func (d *draft) batch() *pebble.Batch {
	if d.spilled == nil {
		d.spilled = d.db.NewIndexedBatch()
	}
	return d.spilled
}

// reader has all rows but those of the dirty cells.
func (d *draft) reader() pebble.Reader {
	if d.spilled == nil {
		return d.db
	}
	return d.spilled
}

// unsaved is about what a commit would write.
func (d *draft) unsaved() int {
	if d.spilled == nil {
		return d.unwritten
	}
	return d.unwritten + d.spilled.Len()
}

// drain hands all writes to a batch, which must be committed before the draft is used again.
func (d *draft) drain(to *pebble.Batch, prefix string) error {
	if spilled := d.spilled; spilled != nil {
		d.spilled = nil
		if err := errors.Join(to.Apply(spilled, nil), spilled.Close()); err != nil {
			return err
		}
	}
	return d.spill(to, prefix)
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
	clear(d.dirty)
	d.dirty, d.unwritten = d.dirty[:0], 0
	if d.held > draftBytes {
		clear(d.cells)
		d.held = 0
	}
	return nil
}
