package server

import (
	"fmt"

	"jobledger/internal/api"
	"jobledger/ledger"
)

// A page of events ends early when it has this many bytes, or has passed over
// this many events, so that each request is bounded in memory and time.
const (
	pageBytes = 8 << 20
	pageScan  = 200_000
)

// listEvents pages through the log as it was when the first page was asked for.
func (s *Server) listEvents(r *request) (any, error) {
	page, since, until := r.page(), r.time("since"), r.time("until")
	filter := ledger.Filter{JID: r.query.Get("jid"), Minion: r.query.Get("minion"), After: r.sequence("after", r.query.Get("after"))}
	var err error
	if page.Cursor != "" {
		if _, err := fmt.Sscanf(page.Cursor, "%d-%d", &filter.After, &filter.Through); err != nil {
			r.fail("the cursor is not one that this list gave out; start again without it")
		}
	}
	if r.err != nil {
		return nil, r.err
	}
	if filter.Through == 0 {
		if filter.Through, err = s.log.Head(r.Context()); err != nil {
			return nil, err
		}
	}

	doc := api.Page[api.Event]{Items: []api.Event{}}
	size, scanned := 0, 0
	for e, err := range s.log.Read(r.Context(), filter) {
		if err != nil {
			return nil, err
		}
		if !e.Occurred.Before(since) && (until.IsZero() || e.Occurred.Before(until)) {
			doc.Items, size = append(doc.Items, api.EventOf(e)), size+len(e.Data)
		}
		if scanned++; (len(doc.Items) == page.Limit || size > pageBytes || scanned == pageScan) && e.Seq < filter.Through {
			doc.Next = fmt.Sprintf("%d-%d", e.Seq, filter.Through)
			break
		}
	}
	return doc, nil
}
