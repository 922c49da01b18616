package projections

import (
	"errors"
	"fmt"
	"iter"

	"github.com/cockroachdb/pebble/v2"

	"jobledger/internal/pack"
	"jobledger/internal/rowkey"
)

// Rows are one view's keys and values. A fold reads and writes them; a query
// reads a snapshot, and must not write.
//
// The methods return no errors. After a failure they do nothing, and the store
// throws away the result and rebuilds itself.
type Rows struct {
	prefix string
	from   pebble.Reader
	to     *pebble.Batch
	err    error
}

func (r *Rows) key(key string) []byte { return []byte(r.prefix + key) }

func (r *Rows) fail(err error) {
	if r.err == nil && err != nil {
		r.err = fmt.Errorf("%w: %w", errStale, err)
	}
}

// Get decodes the value of key into the value that into points to, and reports
// whether there is one. A nil into only asks whether the key exists.
func (r *Rows) Get(key string, into any) bool {
	value, closer, err := r.from.Get(r.key(key))
	if err != nil {
		if !errors.Is(err, pebble.ErrNotFound) {
			r.fail(err)
		}
		return false
	}
	if into != nil {
		r.fail(pack.Unmarshal(value, into))
	}
	r.fail(closer.Close())
	return r.err == nil
}

// Put sets key to value, which is encoded as [jobledger/ledger.ValueOf] does.
func (r *Rows) Put(key string, value any) {
	encoded, err := pack.Marshal(value)
	r.fail(err)
	r.fail(r.to.Set(r.key(key), encoded, nil))
}

// Delete removes key.
func (r *Rows) Delete(key string) { r.fail(r.to.Delete(r.key(key), nil)) }

// Ascend yields the keys that start with prefix, without it, from the least
// that is at or above from.
func (r *Rows) Ascend(prefix, from string) iter.Seq[string] {
	return r.scan(prefix, prefix+from, "", (*pebble.Iterator).First, (*pebble.Iterator).Next)
}

// Descend yields the keys that start with prefix, without it, from the
// greatest that is below before. An empty before starts at the very greatest.
func (r *Rows) Descend(prefix, before string) iter.Seq[string] {
	return r.scan(prefix, prefix, before, (*pebble.Iterator).Last, (*pebble.Iterator).Prev)
}

func (r *Rows) scan(prefix, lower, before string, start, step func(*pebble.Iterator) bool) iter.Seq[string] {
	return func(yield func(string) bool) {
		upper := r.key(prefix + before)
		if before == "" {
			upper = []byte(rowkey.End(string(upper)))
		}
		it, err := r.from.NewIter(&pebble.IterOptions{LowerBound: r.key(lower), UpperBound: upper})
		if err != nil {
			r.fail(err)
			return
		}
		defer func() { r.fail(it.Close()) }()
		for ok := start(it); ok && r.err == nil; ok = step(it) {
			if !yield(string(it.Key()[len(r.prefix)+len(prefix):])) {
				return
			}
		}
	}
}
