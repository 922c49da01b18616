// Package job is the view of what came back, per job and per minion.
//
// [Read] and [Wait] fold one job straight from the log, through that job's
// subject filter, and need no store. The lists need a store with [View].
package job

import (
	"time"

	"jobledger/ledger"
)

// A Verdict is how one minion stands in one job.
type Verdict string

// The verdicts.
const (
	Pending Verdict = "pending"
	OK      Verdict = "ok"
	Failed  Verdict = "failed"
)

// A Status is how a job stands.
type Status string

// The statuses. New expected minions make any job running again.
const (
	StatusRunning Status = "running" // a minion is pending
	StatusFailed  Status = "failed"  // none is pending, and one failed
	StatusOK      Status = "ok"
)

// Counts holds the number of minions with each verdict that occurs.
type Counts map[Verdict]int

// Status returns the status of a job with these counts.
func (c Counts) Status() Status {
	switch {
	case c[Pending] > 0:
		return StatusRunning
	case c[Failed] > 0:
		return StatusFailed
	}
	return StatusOK
}

// A Summary describes a job without its results.
type Summary struct {
	JID string
	// Fun and Target are each a string or a list of strings.
	Fun, Target ledger.Value
	TargetType  string
	// Brief is the start of the arguments, as one would type them.
	Brief string
	User  string
	// Time is when the publish occurred, or else the first return.
	Time time.Time
	// Published is false if only returns have been seen.
	Published bool
	// Conflict is true if the JID was also published with another call.
	Conflict bool
	Counts   Counts
	Status   Status
}

// A Job is a job with everything that came back.
type Job struct {
	Summary
	Args    ledger.Value
	Minions map[string]Minion
}

// A Minion is one minion's part in a job.
type Minion struct {
	Verdict Verdict
	// Reason says why the verdict is not OK.
	Reason string
	// Unexpected is true if the job's publish did not name this minion.
	Unexpected bool
	// Return is the result. It is absent until there is one, and in a job that
	// is marked nocache.
	Return ledger.Value
	// Event is the return in full, or nil.
	Event *ledger.Event
	// Conflicts are later returns that differ. They change no verdict.
	Conflicts []*ledger.Event
}
