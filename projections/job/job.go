// Package job is the view of what came back, per job and per minion.
//
// [Read] and [Wait] fold one job straight from the log, through that job's
// subject filter, and need no store. The rest needs a store with [View].
package job

import (
	"time"

	"jobledger/internal/result"
	"jobledger/ledger"
)

// A Verdict is how one minion did in one job.
type Verdict = result.Verdict

// The verdicts.
const (
	Pending = result.Pending
	OK      = result.OK
	Changed = result.Changed // a state run changed something
	Drifted = result.Drifted // a test run would change something
	Failed  = result.Failed
	Missing = result.Missing // no longer waited for
)

// A Status is how a job stands.
type Status = result.Status

// The statuses. New expected minions make any job running again.
const (
	StatusRunning    = result.StatusRunning    // a minion is pending
	StatusFailed     = result.StatusFailed     // none is pending, and one failed
	StatusIncomplete = result.StatusIncomplete // none failed, and one is missing
	StatusOK         = result.StatusOK
)

// No job has these statuses. In a [Query], they select the jobs in which a minion has that verdict.
const (
	StatusChanged = result.StatusChanged
	StatusDrifted = result.StatusDrifted
)

// Counts holds the number of minions with each verdict that occurs.
type Counts map[Verdict]int

// Status returns the status of a job with these counts.
func (c Counts) Status() Status { return statusOf(c[Pending], c[Failed], c[Missing]) }

func statusOf(pending, failed, missing int) Status {
	switch {
	case pending > 0:
		return StatusRunning
	case failed > 0:
		return StatusFailed
	case missing > 0:
		return StatusIncomplete
	}
	return StatusOK
}

// A Source is the tool that has run a job.
type Source = result.Tool

// A Summary describes a job without its results.
type Summary struct {
	JID string
	// Fun and Target are each a string or a list of strings.
	Fun, Target ledger.Value
	TargetType  string
	// Brief is the start of the arguments, as one would type them.
	Brief    string
	User     string
	Schedule string // the name of the schedule that started it
	Metadata ledger.Value
	// Time is when the publish occurred, or else the first return, within the
	// bounds of [jobledger/projections.TimeOf].
	Time time.Time
	// Masters are the masters that its publishes came through, or else its
	// first return. They are sorted.
	Masters []string
	// Published is false if only returns have been seen. That is as it should
	// be if the job is SelfStarted: salt-call, a schedule, a runner or a wheel.
	Published, SelfStarted bool
	// Conflict is true if the JID was also published with another call.
	Conflict bool
	// Batch is true if it was sent to a few minions at a time.
	Batch  bool
	Counts Counts
	Status Status
	// Source is "salt" or "ansible".
	Source Source
	// Progress says how far a running playbook has come.
	Progress string
}

// A Job is a job with everything that came back.
type Job struct {
	Summary
	// Seq is the sequence of the log as of which the job was read.
	Seq uint64
	// Damage says which of its events are known to be lost.
	Damage []string
	// Gaps are the losses of spools that touch the job, or the first ten. [Show] sets them.
	Gaps    []Gap
	Args    ledger.Value
	Minions map[string]Minion
	// Unknown lists the names in a list target that the master has no key for.
	// It has not sent them the job, and they are missing.
	Unknown []string
	// Parent and Children place the job in an orchestration or a rollout. [Show] sets them.
	Parent   string
	Children []Child
}

// A Child is a job that a step of an orchestration or a rollout started.
type Child struct {
	Step string
	// Summary has only the JID if the log has nothing of that job.
	Summary  Summary
	Children []Child
}

// An Outcome is a verdict, and what decided it.
type Outcome struct {
	Verdict Verdict
	Reason  string
	// States is set for a state run or an orchestration.
	States *States
	// Gap is true of a pending or missing minion whose return a spool may have lost.
	// [Read] and [Wait] cannot tell.
	Gap bool
}

// States counts the states of a run: the Total, those that Failed, Changed or Drifted, and their Duration.
type States = result.States

// Judge returns the outcome of one return, by the rules of the view.
func Judge(r ledger.Record) Outcome { return outcomeOf(r.Payload().Judge()) }

func outcomeOf(j *result.Judgement) Outcome {
	o := Outcome{Verdict: j.Verdict, Reason: j.Reason}
	if j.Run != nil {
		o.States = new(j.Run.Count())
	}
	return o
}

// A Minion is one minion's part in a job.
type Minion struct {
	Outcome
	// Unexpected is true if the job's publish did not name this minion.
	Unexpected bool
	// Late is true if the return occurred after the minion was declared missing.
	Late bool
	// Trimmed is true if the ledger has only a copy of the return from which
	// Salt's bus cut large values.
	Trimmed bool
	// Lost is true if the log has lost the return. Its outcome is then what the
	// view remembers. [Show] sets it.
	Lost bool
	// Syndic is the syndic that the minion is behind, if any.
	Syndic string
	// RunningAt is when a minion that has not returned last showed the job
	// running. [Show] sets it.
	RunningAt time.Time
	// Return is the result. It is absent until there is one, and in a job that
	// is marked nocache.
	Return ledger.Value
	// Event is the return in full, or nil.
	Event *ledger.Event
	// Conflicts are later returns that differ. They change no verdict.
	Conflicts []*ledger.Event

	part partRow
}
