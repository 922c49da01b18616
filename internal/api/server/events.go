package server

import (
	"context"
	"errors"
	"fmt"
	"time"

	"jobledger/internal/api"
	"jobledger/internal/budget"
	"jobledger/internal/history"
	"jobledger/ledger"
	"jobledger/subjects"
)

// A page of events ends early when it has this many bytes, has passed over this
// many events or has taken this long, so that each request is bounded.
const (
	pageBytes = 8 << 20
	pageScan  = 200_000
	pageTime  = 10 * time.Second
)

var everyKind = []subjects.Kind{
	subjects.Publish, subjects.Return, subjects.Expect, subjects.Missing, subjects.NoCache, subjects.Erase, subjects.Expire, subjects.Topology, subjects.Token, subjects.Gap, subjects.Retire, subjects.Redact,
}

// listEvents pages through the log as it was when the first page was asked for.
// With follow there is always a next page, which waits a while for an event.
func (s *Server) listEvents(r *request) (any, error) {
	page, follow := r.params.page, r.params.follow
	q := history.EventFilter{User: r.query.Get("user"), Since: r.params.since, Until: r.params.until, Kinds: r.params.kinds}
	filter := ledger.Filter{JID: r.query.Get("jid"), Minion: r.query.Get("minion"), After: r.params.after, Through: r.params.through}
	if follow && r.query.Has("through") {
		return nil, invalid("follow has no end, so it takes no through")
	}
	if page.Cursor != "" {
		if _, err := fmt.Sscanf(page.Cursor, "%d-%d", &filter.After, &filter.Through); err != nil {
			return nil, invalid("the cursor is not one that this list gave out; start again without it")
		}
	}
	if follow && page.Cursor != "" {
		if err := s.awaitEvent(r, filter); err != nil {
			return nil, err
		}
	}
	head, err := s.log.Head(r.Context())
	if err != nil {
		return nil, err
	}
	if filter.Through == 0 && !r.query.Has("through") || filter.Through > head {
		filter.Through = head
	}

	doc, last, err := s.readPage(r, filter, &q, page.Limit)
	if follow {
		doc.Next = fmt.Sprintf("%d-0", max(last, filter.After))
	} else if last < filter.Through {
		doc.Next = fmt.Sprintf("%d-%d", last, filter.Through)
	}
	return doc, err
}

func (s *Server) getEvent(r *request) (any, error) {
	seq := r.sequence("the sequence", r.path("seq"))
	if r.err != nil {
		return nil, r.err
	}
	e, err := s.log.Event(r.Context(), seq)
	if err == nil {
		err = budget.Keep(r.Context(), len(e.Data))
	}
	return api.EventOf(e), err
}

// readPage also returns the sequence through which it has looked.
func (s *Server) readPage(r *request, filter ledger.Filter, q *history.EventFilter, limit int) (api.Page[api.Event], uint64, error) {
	ctx := r.Context()
	doc := api.Page[api.Event]{Items: []api.Event{}}
	if filter.Through == 0 {
		return doc, 0, nil
	}
	size, scanned, began := 0, 0, time.Now()
	for e, err := range s.log.Read(ctx, filter) {
		var selected bool
		if err == nil && r.scope.SeesEvent(e.Record) { // so that pages are full
			selected, err = q.Selects(ctx, s.storage, e)
		}
		if err == nil && selected {
			err = budget.Keep(ctx, len(e.Data))
		}
		switch {
		case errors.Is(err, budget.ErrTooLarge):
			return doc, e.Seq - 1, nil // it starts the next page
		case err != nil:
			return doc, 0, err
		case selected:
			doc.Items, size = append(doc.Items, api.EventOf(e)), size+len(e.Data)
		}
		scanned++
		if len(doc.Items) == limit || size > pageBytes || scanned == pageScan || time.Since(began) > pageTime {
			return doc, e.Seq, nil
		}
	}
	return doc, filter.Through, nil
}

func (s *Server) awaitEvent(r *request, filter ledger.Filter) error {
	ctx, err := s.beginLongPoll(r)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, pageTime)
	defer cancel()
	for _, err := range s.log.Follow(ctx, ledger.Filter{JID: filter.JID, After: filter.After}) {
		if errors.Is(err, context.DeadlineExceeded) {
			return nil
		}
		return err
	}
	return nil
}
