package ledger

import (
	"cmp"
	"context"
	"slices"
	"time"

	"jobledger/internal/result"
	"jobledger/internal/storage/eventlog"
	"jobledger/internal/storage/streams"
	"jobledger/subjects"
)

// AppendAll is [Log.Append] for each record in turn, and many times as fast where
// they are new. It stops at the first that fails, and returns the receipts of those
// before it with that error.
func (l *Log) AppendAll(ctx context.Context, records []Record) ([]Receipt, error) {
	b := &batch{Log: l, taken: map[subjects.Subject]bool{}, marked: map[string]bool{}}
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
// for JetStream to store at once. If that fails for any reason they are written one by
// one, which finds out what is stored already and what to do about it.
type batch struct {
	*Log
	receipts []Receipt

	run   []*draft
	taken map[subjects.Subject]bool // by the run
	size  int

	marked map[string]bool // the jobs whose nocache markers may not hold yet
}

const maxRunBytes = 4 << 20

func (b *batch) add(ctx context.Context, r Record) error {
	r = r.Decoded()
	// The redaction of a return that names no function depends on its job's publish.
	isPublish := func(d *draft) bool { return d.Kind == subjects.Publish && d.JID == r.JID }
	if r.Kind == subjects.Return && r.Payload().Fun == nil && slices.ContainsFunc(b.run, isPublish) {
		if err := b.flush(ctx); err != nil {
			return err
		}
	}
	if r.Kind == subjects.NoCache {
		b.marked[r.JID] = true
	} else if b.marked[r.JID] && (r.Kind == subjects.Return || r.Payload().Value != nil) {
		b.awaitMarkers()
	}
	d, err := b.prepare(ctx, r)
	if err != nil {
		return cmp.Or(b.flush(ctx), err)
	}

	// A marker decides what is kept of the records after it.
	alone := d.Kind == subjects.NoCache || b.taken[d.FirstSubject()] || result.Trimmed(d.Data) || d.Large
	if alone || len(b.run) == streams.MaxBatch || b.size > maxRunBytes {
		if err := b.flush(ctx); err != nil {
			return err
		}
	}
	b.run = append(b.run, d)
	b.taken[d.FirstSubject()] = true
	b.size += d.Size()
	if alone {
		return b.flush(ctx)
	}
	return nil
}

func (b *batch) awaitMarkers() {
	if len(b.marked) > 0 {
		time.Sleep(markerLag)
		clear(b.marked)
	}
}

func (b *batch) flush(ctx context.Context) error {
	drafts := make([]*eventlog.Draft, len(b.run))
	for i, d := range b.run {
		drafts[i] = d.Draft
	}
	first := b.storage.WriteAll(ctx, drafts)
	for i, d := range b.run {
		receipt := Receipt{Seq: first + uint64(i), Outcome: Stored, Masked: d.masked}
		if first == 0 {
			var err error
			if receipt, err = b.write(ctx, d); err != nil {
				return err
			}
		}
		b.receipts = append(b.receipts, receipt)
	}
	b.run, b.size = b.run[:0], 0
	clear(b.taken)
	return nil
}
