package projections

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/storage/rows/rowcodec"
	"jobledger/internal/storage/rows/rowkey"
	"jobledger/ledger"
)

// Rows are one view's keys and values. A fold reads and writes them; a query
// reads a snapshot, and must not write.
//
// The methods return no errors. After a failure they do nothing, and the store
// throws away the result and rebuilds itself.
type Rows struct {
	prefix  string
	from    pebble.Reader
	err     error
	coder   rowcodec.Coder
	only    func(minion string) bool
	scratch []byte
	// idle is nil unless the query will close it.
	idle  iterators
	memos map[any]any
	// A query often asks for the row that it, or its lens, has just read.
	lastKey string
	last    []byte
	// past takes the place of prefix and from in the rows of a past moment.
	past *past
	// Only a fold has these two.
	draft   *draft
	redated time.Time // of the event, unless it is as recorded
	// at is the latest scan that is under way, which has the value of the key that it has yielded.
	at *pebble.Iterator
}

func (r *Rows) key(key string) []byte {
	return append(append(make([]byte, 0, len(r.prefix)+len(key)), r.prefix...), key...)
}

func (r *Rows) reader() pebble.Reader {
	if r.draft != nil {
		return r.draft.reader()
	}
	return r.from
}

func (r *Rows) fail(err error) {
	if r.err == nil && err != nil {
		r.err = fmt.Errorf("%w: %w", errStale, err)
	}
}

// Get decodes the value of key into the value that into points to, and reports
// whether there is one. A nil into only asks whether the key exists.
func (r *Rows) Get(key string, into any) bool {
	value := r.value(key)
	if len(value) == 0 {
		return false
	}
	switch into := into.(type) {
	case nil:
	case rowcodec.Record:
		r.fail(r.coder.Read(value, into))
	case *ledger.Value:
		*into = bytes.Clone(value)
	default:
		r.fail(msgpack.Unmarshal(value, into))
	}
	return r.err == nil
}

// value returns a row's bytes, which are valid until the next call. No row is empty.
func (r *Rows) value(key string) []byte {
	if r.past != nil {
		return r.pastValue(key)
	} else if r.draft != nil {
		r.bound()
		c, known := r.draft.cell(key)
		if !known {
			r.draft.fill(c, r.fetch(key))
		}
		return c.value
	}
	if r.at != nil && string(r.at.Key()[len(r.prefix):]) == key {
		value, err := r.at.ValueAndErr()
		r.fail(err)
		return value
	}
	if r.idle == nil {
		return r.fetch(key)
	} else if key != r.lastKey {
		r.lastKey, r.last = key, r.seek(key)
	}
	return r.last
}

func (r *Rows) seek(key string) []byte {
	p := purposeOf(key, false)
	it, err := r.iterator(p, nil, nil)
	if err != nil {
		r.fail(err)
		return nil
	}
	defer r.release(p, it)
	if !it.SeekPrefixGE(r.key(key)) { // to Pebble, a key is its own prefix
		return nil
	}
	value, err := it.ValueAndErr()
	r.fail(err)
	return bytes.Clone(value)
}

func (r *Rows) fetch(key string) []byte {
	value, closer, err := r.reader().Get(r.key(key))
	if err != nil {
		if !errors.Is(err, pebble.ErrNotFound) {
			r.fail(err)
		}
		return nil
	}
	defer func() { r.fail(closer.Close()) }()
	return bytes.Clone(value)
}

// Put sets key to value, which is encoded as [jobledger/ledger.ValueOf] does.
func (r *Rows) Put(key string, value any) {
	r.bound()
	c, _ := r.draft.cell(key)
	r.draft.write(c, append(c.value[:0], r.encode(value)...))
}

// encode returns bytes that are valid until the next call.
func (r *Rows) encode(value any) []byte {
	switch value := value.(type) {
	case nil:
		r.scratch = append(r.scratch[:0], msgpack.Nil)
	case rowcodec.Record:
		r.scratch = r.coder.Append(r.scratch[:0], value)
	default:
		encoded, err := msgpack.Marshal(value)
		r.fail(err)
		return encoded
	}
	return r.scratch
}

// Delete removes key.
func (r *Rows) Delete(key string) {
	c, _ := r.draft.cell(key)
	r.draft.write(c, nil)
}

// spill brings a fold's batch up to date.
func (r *Rows) spill() {
	if r.draft != nil {
		r.fail(r.draft.spill(r.draft.batch(), r.prefix))
	}
}

// bound keeps the draft small, also within one large event.
func (r *Rows) bound() {
	if r.draft.held > draftBytes {
		r.spill()
	}
}

// Ascend yields the keys that start with prefix, without it, from the least
// that is at or above from.
func (r *Rows) Ascend(prefix, from string) iter.Seq[string] {
	if r.past != nil {
		return r.existing(prefix, r.candidates(prefix, from))
	}
	return r.candidates(prefix, from)
}

// Descend yields the keys that start with prefix, without it, from the
// greatest that is below before. An empty before starts at the very greatest.
func (r *Rows) Descend(prefix, before string) iter.Seq[string] {
	if r.past != nil {
		return r.descendPast(prefix, before)
	}
	return r.scan(prefix, prefix, before, false)
}

func (r *Rows) scan(prefix, lower, before string, up bool) iter.Seq[string] {
	start, step := (*pebble.Iterator).Last, (*pebble.Iterator).Prev
	if up {
		start, step = (*pebble.Iterator).First, (*pebble.Iterator).Next
	}
	return func(yield func(string) bool) {
		r.spill()
		upper := r.key(prefix + before)
		if before == "" {
			upper = []byte(rowkey.End(string(upper)))
		}
		p := purposeOf(prefix, true)
		it, err := r.iterator(p, r.key(lower), upper)
		if err != nil {
			r.fail(err)
			return
		}
		defer func(outer *pebble.Iterator) {
			r.at = outer
			r.release(p, it)
		}(r.at)
		for ok := start(it); ok && r.err == nil; ok = step(it) {
			r.at = it
			if !yield(string(it.Key()[len(r.prefix)+len(prefix):])) {
				return
			}
		}
	}
}
