package ledger

import (
	"context"
	"time"

	"jobledger/subjects"
)

// A burst of returns shares one barrier for stateAge, and one look for its job's nocache
// marker for as long again. A marker is not acknowledged before markerLag has passed, so
// it still holds for every append that begins after that.
const (
	stateAge  = 25 * time.Millisecond
	markerLag = 2 * stateAge
)

// uncached reports whether a return, or its job, is marked nocache.
func (l *Log) uncached(ctx context.Context, r Record) (bool, error) {
	if r.Payload().NoCache {
		return true, nil
	} else if asked, ok := l.unmarked.Get(r.JID); ok && time.Since(asked) < stateAge {
		return false, nil
	}
	asked := time.Now()
	marker, err := l.storage.Find(ctx, subjects.Subject{Kind: subjects.NoCache, JID: r.JID}, asked.Add(-stateAge))
	if marker == nil && err == nil {
		l.unmarked.Add(r.JID, asked)
	}
	return marker != nil, err
}
