package topology

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"math"
	"slices"
	"time"

	"jobledger/internal/storage/rows/rowkey"
	"jobledger/ledger"
	"jobledger/projections"
)

// Now is the sequence at which to [Read] the present.
const Now = math.MaxUint64

// Read calls use with the topology as it was at a sequence of the log, and with
// its revision. The topology is good only during that call, and what is done to
// it is not stored. Like a query of [projections.Store.Read], use may be called again.
func Read(ctx context.Context, store *projections.Store, seq uint64, use func(*Topology, Revision) error) error {
	var failed error
	err := store.Read(ctx, View, func(rows *projections.Rows) {
		r := revisionAt(rows, seq)
		failed = use(r.topology(rows), r.public())
	})
	return cmp.Or(err, failed)
}

// Revisions returns the revisions, newest first, and the cursor of the next page
// if there is one.
func Revisions(ctx context.Context, store *projections.Store, page projections.Page) ([]Revision, string, error) {
	return projections.List(ctx, store, View, page, func(rows *projections.Rows, before string) iter.Seq2[string, Revision] {
		return func(yield func(string, Revision) bool) {
			for key := range rows.Descend(revisions, before) {
				if !yield(key, revisionNumbered(rows, rowkey.ParseSeq(key)).public()) {
					return
				}
			}
		}
	})
}

// Operations returns one revision with the list of all its operations. It fails
// with [ledger.ErrNotFound].
func Operations(ctx context.Context, log *ledger.Log, store *projections.Store, number uint64) (Revision, ledger.Value, error) {
	var r revisionRow
	if err := store.Read(ctx, View, func(rows *projections.Rows) { r = revisionNumbered(rows, number) }); err != nil {
		return Revision{}, nil, err
	} else if r.Number == 0 {
		return Revision{}, nil, fmt.Errorf("revision %d of the topology: %w", number, ledger.ErrNotFound)
	}
	e, err := log.Event(ctx, r.Seq)
	if err == nil && e.Kind == "" {
		err = fmt.Errorf("%w: event %d, revision %d of the topology, is lost: see ledger status", ledger.ErrDamaged, r.Seq, number)
	}
	return r.public(), e.Data.Get("ops"), err
}

// A Tenure is a time in which a machine ran a unit. Until is zero while it does.
type Tenure struct {
	Machine     string
	From, Until time.Time
}

// Tenures returns when and where the units of all services of a name have run,
// by the times at which the changes were recorded.
func Tenures(ctx context.Context, store *projections.Store, name string) (tenures []Tenure, err error) {
	err = store.Read(ctx, View, func(rows *projections.Rows) {
		tenures = nil
		times, open := map[uint64]time.Time{}, ""
		for v := range history(rows, groupKey{string(placementsByName), name}) {
			if _, ok := times[v.revision]; !ok {
				times[v.revision] = revisionNumbered(rows, v.revision).Time.UTC()
			}
			switch machine, _ := rowkey.Cut(v.id); {
			case v.live && open != v.id:
				tenures, open = append(tenures, Tenure{Machine: machine, From: times[v.revision]}), v.id
			case !v.live && open == v.id:
				tenures[len(tenures)-1].Until, open = times[v.revision], ""
			}
		}
	})
	return tenures, err
}

// ServiceNames returns every name that a service has ever had, sorted.
func ServiceNames(ctx context.Context, store *projections.Store) (names []string, err error) {
	err = store.Read(ctx, View, func(rows *projections.Rows) {
		names = nil
		for v := range history(rows, groupKey{table: string(serviceByName)}) {
			names = append(names, v.id)
		}
	})
	slices.Sort(names)
	return slices.Compact(names), err
}
