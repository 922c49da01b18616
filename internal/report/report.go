// Package report holds what the job view and the server pass between them, and no
// library user needs. The view imports it, so the view's own types are parameters.
package report

import "time"

// A RollQuery selects a job, and some of its minions.
type RollQuery struct {
	JID string
	// Minion is one id, which the job must have. Like is a glob, or an id as it is.
	Minion, Like string
}

// A Roll is a job with the outcome of each minion, but none of their results.
type Roll[Job, Outcome any] struct {
	// Job lacks its minions.
	Job Job
	// Groups have the worst verdict first, and then the largest.
	Groups []Group[Outcome]
	// Slowest is the one minion whose states took longest, or nil.
	Slowest *Group[Outcome]
}

// A Group is the minions with one outcome: equal results, or state runs in which
// the same states changed or failed for the same reasons. The rest is the first's.
type Group[Outcome any] struct {
	Outcome Outcome
	// Key stays the same as minions join.
	Key                       string
	Minions                   []string
	Late, Unexpected, Trimmed bool
	// Returns are the one that stands, and those that conflict with it.
	Returns []ReturnRef
}

// A ReturnRef says where in the log a return is, and how many bytes it has.
type ReturnRef struct {
	Seq  uint64
	Size int
}

// A Checkup is how a minion stands, and how each of its services does.
type Checkup[Run any] struct {
	// Seen is when its latest return occurred, or zero if it never answered.
	Seen time.Time
	// Master and Syndic are those that it last answered through, if known.
	Master, Syndic string
	// Latest is the job that decides for the minion, or nil.
	Latest *Run
	// Services holds the job that decides for each service, or nil.
	Services map[string]*Run
}

// A Period counts the jobs that began in it, look-ups aside, and their minions.
type Period[Status, Verdict comparable] struct {
	Start    time.Time
	Jobs     map[Status]int
	Verdicts map[Verdict]int
}

// Losses sums up the gaps of one master and cause.
type Losses struct {
	Master, Cause string
	Records       uint64
	// Latest is when the last of those gaps was recorded.
	Latest time.Time
}

// A Rule says how long jobs are kept after their last event.
type Rule struct {
	// Fun is a glob. "*" also covers the jobs whose function is not known.
	Fun string
	// Keep is 0 for ever.
	Keep time.Duration
}
