package ledger

import (
	"cmp"
	"context"
	"time"

	"github.com/nats-io/nats.go"

	"jobledger/internal/archive"
	"jobledger/internal/payload"
	"jobledger/internal/streams"
	"jobledger/subjects"
)

// AppendAll is [Log.Append] for each record in turn, and many times as fast where
// they are new. It stops at the first that fails, and returns the receipts of those
// before it with that error.
func (l *Log) AppendAll(ctx context.Context, records []Record) ([]Receipt, error) {
	b := &batch{Log: l, taken: map[string]bool{}, marked: map[string]bool{}}
	defer b.awaitMarkers()
	for _, r := range records {
		if err := b.add(ctx, r); err != nil {
			return b.receipts, err
		}
	}
	err := b.flush(ctx)
	return b.receipts, err
}

// A batch gathers a run of records that each seem to be the first of their subject,
// for JetStream to store at once. If that fails for any reason they are placed one by
// one, which finds out what is stored already and what to do about it.
type batch struct {
	*Log
	receipts []Receipt

	records []Record
	msgs    []*nats.Msg
	taken   map[string]bool // their subjects
	size    int

	marked map[string]bool // the jobs whose nocache markers may not hold yet
}

const (
	// NATS syncs six times for a batch.
	minRun      = 8
	maxRunBytes = 4 << 20
)

func (b *batch) add(ctx context.Context, r Record) error {
	// The redaction of a return that names no function depends on its job's publish.
	if b.rules.Load().ByFunction() && payload.Fun(r.Data) == nil {
		if err := b.flushPublishes(ctx); err != nil {
			return err
		}
	}
	if r.Kind == subjects.NoCache {
		b.marked[r.JID] = true
	} else if b.marked[r.JID] && (r.Kind == subjects.Return || payload.IsReturn(r.Data)) {
		b.awaitMarkers()
	}
	r, redacted, err := b.prepare(ctx, r)
	var msg *nats.Msg
	if err == nil {
		msg, err = b.draft(ctx, r, redacted)
	}
	if err != nil {
		return cmp.Or(b.flush(ctx), err)
	}
	msg.Subject = r.home().String()
	// A marker decides what is kept of the records after it.
	alone := r.Kind == subjects.NoCache || b.taken[msg.Subject] || payload.Trimmed(r.Data) || !b.fits(msg)
	if alone || len(b.msgs) == streams.MaxBatch || b.size > maxRunBytes {
		if err := b.flush(ctx); err != nil {
			return err
		}
	}
	if alone {
		return b.settle(b.send(ctx, r, msg, b.place))
	}
	b.records, b.msgs = append(b.records, r), append(b.msgs, msg)
	b.taken[msg.Subject], b.size = true, b.size+len(msg.Data)
	return nil
}

func (b *batch) awaitMarkers() {
	if len(b.marked) > 0 {
		time.Sleep(markerLag)
		clear(b.marked)
	}
}

func (b *batch) settle(r Receipt, err error) error {
	if err == nil {
		b.receipts = append(b.receipts, r)
	}
	return err
}

func (b *batch) flushPublishes(ctx context.Context) error {
	for _, r := range b.records {
		if r.Kind == subjects.Publish {
			return b.flush(ctx)
		}
	}
	return nil
}

func (b *batch) flush(ctx context.Context) error {
	first := b.commit(ctx)
	for i, r := range b.records {
		if first != 0 {
			b.receipts = append(b.receipts, Receipt{Seq: first + uint64(i), Outcome: Stored})
		} else if err := b.settle(b.place(ctx, r, b.msgs[i])); err != nil {
			return err
		}
	}
	b.records, b.msgs, b.size = b.records[:0], b.msgs[:0], 0
	clear(b.taken)
	return nil
}

// commit returns the sequence of the run's first record, or 0 unless all are known to be stored.
func (b *batch) commit(ctx context.Context) (first uint64) {
	if len(b.msgs) < minRun || !b.stream.CachedInfo().Config.AllowAtomicPublish {
		return 0
	}
	b.placing.RLock()
	defer b.placing.RUnlock()
	pasts := map[string]archive.Past{}
	for i, r := range b.records {
		past, known := pasts[r.JID]
		if !known {
			var err error
			if past, err = b.past(ctx, b.store.Recent, r.JID); err != nil {
				return 0
			}
			pasts[r.JID] = past
		}
		if past.RemovedBy != 0 || past.Find(b.msgs[i].Subject) != 0 {
			return 0
		}
		b.nameBySubject(b.msgs[i])
	}
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	first, _ = streams.PublishAll(limited, b.js, b.msgs)
	return first
}
