package projections

import (
	"errors"

	"github.com/cockroachdb/pebble/v2"
)

// iterators are those that one query has finished with. A query mostly goes through minions or jobs in
// order, so an iterator that stays with one of a view's tables has the block that is needed next.
type iterators map[purpose][]*pebble.Iterator

// A purpose is a way of reading the keys that start with one letter.
type purpose struct {
	table byte
	scan  bool
}

func purposeOf(key string, scan bool) purpose {
	if key == "" {
		return purpose{0, scan}
	}
	return purpose{key[0], scan}
}

// iterator returns one with the given bounds, which must be released. A fold gets a new one, since its rows change.
func (r *Rows) iterator(p purpose, lower, upper []byte) (*pebble.Iterator, error) {
	idle := r.idle[p]
	if len(idle) == 0 {
		return r.reader().NewIter(&pebble.IterOptions{LowerBound: lower, UpperBound: upper})
	}
	it := idle[len(idle)-1]
	r.idle[p] = idle[:len(idle)-1]
	if p.scan {
		it.SetBounds(lower, upper)
	}
	return it, nil
}

func (r *Rows) release(p purpose, it *pebble.Iterator) {
	if r.idle == nil || it.Error() != nil {
		r.fail(it.Close())
	} else {
		r.idle[p] = append(r.idle[p], it)
	}
}

func (all iterators) close() (err error) {
	for _, idle := range all {
		for _, it := range idle {
			err = errors.Join(err, it.Close())
		}
	}
	return err
}
