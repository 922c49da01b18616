package saltevents

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"

	"jobledger/internal/api"
	"jobledger/internal/client"
	"jobledger/ledger"
	"jobledger/subjects"
)

const (
	batchRecords = 200
	batchBytes   = 4 << 20
)

// A Report counts what became of the events of an import.
type Report struct {
	Stored     int `json:"stored"`
	Duplicates int `json:"duplicates"`
	Conflicts  int `json:"conflicts"`
	// Ignored events are not about jobs.
	Ignored int `json:"ignored"`
	// Bad lines could not be read, or were refused by the ledger.
	Bad int `json:"bad"`
	// Missing counts the minions that never returned for old jobs.
	Missing int `json:"missing"`
}

// Understood returns the number of events that were not bad.
func (r Report) Understood() int { return r.Stored + r.Duplicates + r.Conflicts + r.Ignored }

// An Importer sends the events of the bus to a ledger.
type Importer struct {
	Client *client.Client
	// Master is the id under which runner and wheel jobs are recorded.
	Master string
	// OnBad is told of each bad line. The import goes on.
	OnBad func(line int, err error)
	// Report holds the counts so far, also after an error.
	Report Report

	records []api.Record
	lines   []int
	size    int
	// published holds the jobs that may be left waiting for a minion.
	published map[string]bool
}

// Import reads r to its end. It sends what it has whenever r falls silent, so
// that a live pipe is recorded as it happens. At the end it closes those of its
// jobs that are too old to hear from any more minions.
func (im *Importer) Import(ctx context.Context, r io.Reader) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	im.published = map[string]bool{}
	events := make(chan Event, batchRecords)
	var readErr error
	go func() {
		defer close(events)
		for e, err := range Read(r) {
			if readErr = err; err != nil {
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
				if readErr != nil {
					return fmt.Errorf("%w: cannot read on: %w", ledger.ErrInvalid, readErr)
				}
				return im.closeOld(ctx)
			}
			if err := im.add(ctx, e); err != nil {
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

func (im *Importer) add(ctx context.Context, e Event) error {
	if e.Err != nil {
		im.bad(e.Line, e.Err)
		return nil
	}
	record, ok := e.Record(im.Master)
	switch {
	case !ok:
		im.Report.Ignored++
		return nil
	case len(record.Data) > ledger.MaxData:
		im.bad(e.Line, errLongLine)
		return nil
	case record.Kind == subjects.Publish && len(record.JID) <= subjects.MaxID:
		im.published[record.JID] = true
	case record.Kind == subjects.Return && record.JID == "req":
		jids, err := im.Client.JIDs(ctx, 1)
		if err != nil {
			return err
		}
		record.JID = jids[0]
	}
	if len(im.records) == batchRecords || im.size+len(record.Data) > batchBytes {
		if err := im.flush(ctx); err != nil {
			return err
		}
	}
	im.records, im.lines, im.size = append(im.records, record), append(im.lines, e.Line), im.size+len(record.Data)
	return nil
}

func (im *Importer) closeOld(ctx context.Context) error {
	for jids := range slices.Chunk(slices.Sorted(maps.Keys(im.published)), api.MaxBatch) {
		closed, err := im.Client.CloseOld(ctx, jids)
		if im.Report.Missing += closed.Missing; err != nil {
			return err
		}
	}
	return nil
}

func (im *Importer) bad(line int, err error) {
	im.Report.Bad++
	im.OnBad(line, err)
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
		default:
			im.bad(im.lines[i], receipt.Error)
		}
	}
	im.records, im.lines, im.size = nil, nil, 0
	return err
}
