package projections

import (
	"iter"
	"runtime"
	"sync"
)

const (
	// A round of [Across] doubles up to maxRound keys, so a short page does little work in vain.
	// Each core gets at least minShare of them, and one query leaves the cores beyond maxShares to others.
	maxRound, minShare, maxShares = 1024, 64, 4
)

// A Reader works out something about a key, or returns false to leave that out.
type Reader[T any] func(key string) (T, bool)

// Candidates is [Rows.Ascend] for the keys that are wanted. At a past moment it leaves the work
// of a row to whoever reads that, so it may yield keys that had none.
func (r *Rows) Candidates(prefix, from string, wanted func(rest string) bool) iter.Seq[string] {
	return func(yield func(string) bool) {
		for rest := range r.candidates(prefix, from) {
			if wanted(rest) && !yield(rest) {
				return
			}
		}
	}
}

// Across yields, in order, what readers make of some keys. It is for a query that has work to do for
// each of many. The readers run side by side, so each must use only the rows that it was made for.
func Across[T any](r *Rows, keys iter.Seq[string], newReader func(*Rows) Reader[T]) iter.Seq2[string, T] {
	return func(yield func(string, T) bool) {
		readers := []Reader[T]{newReader(r)}
		var twins []*Rows
		defer func() {
			for _, twin := range twins {
				r.absorb(twin)
			}
		}()
		for round := range rounds(keys) {
			for len(readers) < min(len(round)/minShare, runtime.GOMAXPROCS(0), maxShares) {
				twin := r.twin()
				twins, readers = append(twins, twin), append(readers, newReader(twin))
			}
			values, found := readAll(readers, round)
			for i, key := range round {
				if found[i] && !yield(key, values[i]) {
					return
				}
			}
		}
	}
}

func rounds(keys iter.Seq[string]) iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		round := make([]string, 0, 1)
		for key := range keys {
			round = append(round, key)
			if len(round) == cap(round) {
				if !yield(round) {
					return
				}
				round = make([]string, 0, min(2*len(round), maxRound))
			}
		}
		yield(round)
	}
}

// readAll gives each reader a run of neighbouring keys. A reader's panic is the caller's, who may recover.
func readAll[T any](readers []Reader[T], keys []string) (values []T, found []bool) {
	values, found = make([]T, len(keys)), make([]bool, len(keys))
	panics := make([]any, len(readers))
	var reading sync.WaitGroup
	for n, read := range readers {
		share := func() {
			defer func() { panics[n] = recover() }()
			for i := len(keys) * n / len(readers); i < len(keys)*(n+1)/len(readers); i++ {
				values[i], found[i] = read(keys[i])
			}
		}
		if n < len(readers)-1 {
			reading.Go(share)
		} else {
			share()
		}
	}
	reading.Wait()
	for _, p := range panics {
		if p != nil {
			panic(p)
		}
	}
	return values, found
}

// twin returns the same rows of a query, for another goroutine. They must be absorbed.
func (r *Rows) twin() *Rows {
	if r.past == nil {
		return &Rows{prefix: r.prefix, from: r.from, only: r.only, idle: iterators{}}
	}
	return r.past.open(r.past.Today.twin(), r.only)
}

// absorb closes a twin, and takes over its failures.
func (r *Rows) absorb(twin *Rows) {
	r.fail(twin.idle.close())
	r.fail(twin.err)
	if r.past != nil {
		r.past.Today.absorb(twin.past.Today)
		if r.past.unknown == nil {
			r.past.unknown = twin.past.unknown
		}
	}
}
