package ledger

import (
	"context"
	"time"

	"jobledger/internal/pack"
	"jobledger/subjects"
)

// markerLag is how long a job that was found to have no nocache marker counts as
// having none, which spares a burst of returns a look-up each. A marker is not
// acknowledged for as long, so it still holds for every append that begins after that.
const markerLag = 25 * time.Millisecond

// uncached reports whether a return, or its job, is marked nocache.
func (l *Log) uncached(ctx context.Context, r Record) (bool, error) {
	if pack.IsTrue(r.Data.Get("nocache")) {
		return true, nil
	} else if asked, ok := l.unmarked.Get(r.JID); ok && time.Since(asked) < markerLag {
		return false, nil
	}
	asked := time.Now()
	marker, err := l.find(ctx, subjects.Subject{Kind: subjects.NoCache, JID: r.JID})
	if marker == nil && err == nil {
		l.unmarked.Add(r.JID, asked)
	}
	return marker != nil, err
}
