package job

import (
	"time"

	"jobledger/internal/event"
	"jobledger/ledger"
	"jobledger/projections"
	"jobledger/subjects"
)

// timeIn returns the time of an event in its job: [projections.TimeOf], and not
// before the job's publish, whatever the clock of a minion says.
func timeIn(n jobRow, e ledger.Event) time.Time { return latestOf(projections.TimeOf(e), n.Published) }

// startOf returns the time of a job that is known by this event. A runner is
// stored when it ends, but its envelope says when it began.
func startOf(e ledger.Event) time.Time {
	if began := e.Payload().Began(); !began.IsZero() && began.Before(e.Occurred) {
		e.Occurred = began
	}
	return projections.TimeOf(e)
}

// date keeps the times of a job's row.
func (s *step) date() {
	if s.Kind == subjects.Publish && s.before.Published.IsZero() && !projections.Ahead(s.Event) {
		s.after.Published = s.at
	}
	s.after.Last = latestOf(s.after.Last, s.at)
	s.after.Claimed = latestOf(s.after.Claimed, s.Occurred)
	// A writer that is late cannot be told from one whose clock is behind. Only an
	// import, and the missing records that close it, are known to be history.
	if s.Origin != event.ImportOrigin && s.Kind != subjects.Missing {
		s.after.Arrived = latestOf(s.after.Arrived, s.Recorded)
	}
}

// quietSince returns the time from which a job's age counts. Either clock may have
// been behind, and removal is for ever, so the later one decides. A writer's time that
// has clearly not come is wrong, and must not keep the job.
func (n *jobRow) quietSince(now time.Time) time.Time {
	if n.Claimed.Sub(now) > projections.MaxSkew {
		return latestOf(n.Last, n.Arrived)
	}
	return latestOf(n.Last, n.Arrived, n.Claimed)
}
