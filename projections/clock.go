package projections

import (
	"time"

	"jobledger/jid"
	"jobledger/ledger"
)

const (
	// MaxSkew is how far two clocks that are both right may differ.
	MaxSkew = time.Minute
	// freshJID is how long after its time a JID still counts as just issued.
	freshJID = time.Hour
)

// TimeOf returns the time by which views order an event. That is when its writer
// says it occurred, so that imports and spools sort by when they happened, but:
//
//   - no later than it was recorded, so a clock that is ahead outranks nothing that follows;
//   - no earlier than its JID, if that was just issued. Two clocks then agree against
//     one that is behind. Other JIDs prove nothing: anyone can make one up.
//
// It uses only what the stub of a removed event still has.
func TimeOf(e ledger.Event) time.Time {
	at := e.Occurred
	issued, err := jid.Parse(e.JID)
	if age := e.Recorded.Sub(issued); err == nil && -MaxSkew <= age && age <= freshJID && issued.After(at) {
		at = issued
	}
	if at.After(e.Recorded) {
		return e.Recorded
	}
	return at
}

// Ahead reports whether an event claims a time that had clearly not come. [TimeOf]
// then says only when it arrived, which may be long after it happened.
func Ahead(e ledger.Event) bool { return e.Occurred.Sub(e.Recorded) > MaxSkew }
