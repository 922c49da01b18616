package saltevents

import (
	"context"
	"fmt"
	"io"

	"jobledger/internal/api"
	"jobledger/internal/client"
	"jobledger/ledger"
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
}

// Import reads r to its end. It sends what it has whenever r falls silent, so
// that a live pipe is recorded as it happens.
func (im *Importer) Import(ctx context.Context, r io.Reader) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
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
				return nil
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
	case len(im.records) == batchRecords || im.size+len(record.Data) > batchBytes:
		if err := im.flush(ctx); err != nil {
			return err
		}
	}
	im.records, im.lines, im.size = append(im.records, record), append(im.lines, e.Line), im.size+len(record.Data)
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
