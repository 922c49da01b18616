package saltimport

import (
	"context"
	"fmt"
	"io"

	"jobledger/internal/result"
	"jobledger/ledger"
	"jobledger/subjects"
)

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
	where := fmt.Sprint("line ", e.Line)
	if e.Err != nil {
		im.bad(where, e.Err)
		return nil
	}
	r, ok := e.Record(im.Master)
	switch p := result.Decode(r.Kind, e.Data); {
	case !ok:
		im.Report.Ignored++
		return nil
	case p.StampText() != "" && p.Stamp().IsZero():
		im.bad(where, fmt.Errorf("its _stamp %.60q is not a time such as 2026-01-31T12:00:00.000001", p.StampText()))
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
