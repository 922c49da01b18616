// Package saltimport sends Salt's history to a ledger, in constant memory. Every
// record is safe to repeat, so an import is resumed by running it again.
package saltimport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"jobledger/internal/api"
	"jobledger/internal/api/client"
	"jobledger/internal/event"
	"jobledger/internal/result"
	"jobledger/ledger"
	"jobledger/subjects"
)

const (
	batchBytes = 4 << 20
	// openJobs is how many later jobs may pass before a job is closed. A return
	// that trails by more still counts, and overrides the verdict "missing".
	openJobs = 10_000
)

// A Report counts what became of the events or files of an import.
type Report struct {
	Stored     int `json:"stored"`
	Duplicates int `json:"duplicates"`
	Conflicts  int `json:"conflicts"`
	// Removed events are of jobs that were erased or have expired, and stay out.
	Removed int `json:"removed"`
	// Ignored events are not about jobs.
	Ignored int `json:"ignored"`
	// Bad lines and files could not be read, or were refused by the ledger.
	Bad int `json:"bad"`
	// Missing counts the minions that never returned for old jobs.
	Missing int `json:"missing"`

	recognized bool
}

// IsSalts reports whether the input has had any of Salt's events, even a bad one.
func (r Report) IsSalts() bool {
	return r.recognized || r.Stored+r.Duplicates+r.Conflicts+r.Removed+r.Ignored > 0
}

// An Importer runs one import. At its end, it closes those of its jobs that are
// too old to hear from any more minions.
type Importer struct {
	Client *client.Client
	// Master is the id of the master whose history this is, if that is known.
	Master string
	// OnBad is told of each bad line or file. The import goes on.
	OnBad func(where string, err error)
	// OnProgress is called after each batch, with the share of the input that is
	// done. That is negative if it cannot be known.
	OnProgress func(done float64)
	// Report holds the counts so far, also after an error.
	Report Report

	done    float64
	records []api.Record
	sources []string
	size    int
	// published holds the latest jobs that may be left waiting for a minion.
	published []string
}

var errTooLarge = fmt.Errorf("it is larger than the limit of %d MiB", ledger.MaxData>>20)

func (im *Importer) add(ctx context.Context, r ledger.Record, where string) error {
	if len(r.Data) > ledger.MaxData {
		im.bad(where, errTooLarge)
		return nil
	}
	if len(im.records) == api.MaxBatch || im.size+len(r.Data) > batchBytes {
		if err := im.flush(ctx); err != nil {
			return err
		}
	}
	r.Origin, r.Master = event.ImportOrigin, cmp.Or(r.Master, im.Master)
	im.records, im.sources, im.size = append(im.records, api.RecordOf(r)), append(im.sources, where), im.size+len(r.Data)
	return nil
}

func (im *Importer) bad(where string, err error) {
	im.Report.Bad++
	im.OnBad(where, err)
}

func (im *Importer) flush(ctx context.Context) error {
	if len(im.records) == 0 {
		return nil
	}
	receipts, err := im.Client.AppendBatch(ctx, im.records)
	for i, receipt := range receipts {
		switch receipt.Outcome {
		case ledger.Stored:
			im.Report.Stored++
		case ledger.Duplicate:
			im.Report.Duplicates++
		case ledger.Conflict:
			im.Report.Conflicts++
		case ledger.Removed:
			im.Report.Removed++
		default:
			im.bad(im.sources[i], receipt.Error)
			continue
		}
		if r := im.records[i]; r.Kind == subjects.Publish || r.Kind == subjects.Expect {
			im.published = append(im.published, r.JID)
		}
	}
	im.records, im.sources, im.size = nil, nil, 0
	if err == nil && len(im.published) >= openJobs+api.MaxBatch {
		err = im.closeOld(ctx, api.MaxBatch)
	}
	im.OnProgress(im.done)
	return err
}

// closeOld closes the n jobs that were published first.
func (im *Importer) closeOld(ctx context.Context, n int) error {
	for jids := range slices.Chunk(im.published[:n], api.MaxBatch) {
		closed, err := im.Client.CloseOld(ctx, jids)
		im.Report.Missing += closed.Missing
		if err != nil {
			return err
		}
	}
	im.published = slices.Delete(im.published, 0, n)
	return nil
}

// finish sends what is left. After an error in the input it closes no job,
// since the returns may be in the part that was not read.
func (im *Importer) finish(ctx context.Context, inputErr error) error {
	if err := errors.Join(im.flush(ctx), inputErr); err != nil {
		return err
	}
	return im.closeOld(ctx, len(im.published))
}

// Cache imports a local_cache.
func (im *Importer) Cache(ctx context.Context, cache Cache) error {
	for item := range cache.Items() {
		if err := ctx.Err(); err != nil {
			return err
		}
		im.done = item.Done
		if item.Err != nil {
			im.bad(item.Path, item.Err)
		} else if err := im.add(ctx, item.Record, item.Path); err != nil {
			return err
		}
	}
	im.done = 1
	return im.finish(ctx, nil)
}

// Events imports the text of Salt's bus to its end. It sends what it has
// whenever r falls silent, so that a live pipe is recorded as it happens.
func (im *Importer) Events(ctx context.Context, r io.Reader) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	im.done = -1
	events := make(chan BusEvent, 200)
	var readErr error
	go func() {
		defer close(events)
		for e, err := range ReadBus(r) {
			if err != nil {
				readErr = fmt.Errorf("%w: cannot read on: %w", ledger.ErrInvalid, err)
				return
			}
			select {
			case events <- e:
			case <-ctx.Done():
				return
			}
		}
	}()

	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case e, more := <-events:
			if !more {
				return im.finish(ctx, readErr)
			}
			if err := im.addEvent(ctx, e); err != nil {
				return err
			}
		}
		if len(events) == 0 {
			if err := im.flush(ctx); err != nil {
				return err
			}
		}
	}
}

func (im *Importer) addEvent(ctx context.Context, e BusEvent) error {
	where := e.Where()
	if e.Err != nil {
		im.bad(where, e.Err)
		return nil
	}
	im.Report.recognized = true
	r, ok := e.Record(im.Master)
	switch p := result.Decode(r.Kind, e.Data); {
	case !ok:
		im.Report.Ignored++
		return nil
	case p.BadStamp() != nil:
		im.bad(where, fmt.Errorf("its _stamp %.60s is not a time such as 2026-01-31T12:00:00.000001", p.BadStamp()))
		return nil
	case r.Kind == subjects.Return && r.JID == "req":
		jids, err := im.Client.JIDs(ctx, 1)
		if err != nil {
			return err
		}
		r.JID = jids[0]
	}
	return im.add(ctx, r, where)
}
