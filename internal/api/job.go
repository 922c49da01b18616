package api

import (
	"slices"

	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/result"
)

// A Summary is a [job.Summary].
type Summary struct {
	JID         string                              `json:"jid"`
	Fun         msgpack.Value                       `json:"fun"`
	Brief       string                              `json:"brief"`
	Target      msgpack.Value                       `json:"tgt"`
	TargetType  string                              `json:"tgt_type"`
	User        string                              `json:"user"`
	Status      result.Status                       `json:"status"`
	Time        Time                                `json:"time"`
	Schedule    string                              `json:"schedule,omitempty"`
	Metadata    msgpack.Value                       `json:"metadata,omitempty"`
	Masters     []string                            `json:"masters,omitempty"`
	Source      result.Tool                         `json:"source"`
	Published   bool                                `json:"published"`
	SelfStarted bool                                `json:"self_started,omitempty"`
	Conflict    bool                                `json:"conflict,omitempty"`
	Batch       bool                                `json:"batch,omitempty"`
	Counts      msgpack.Sorted[result.Verdict, int] `json:"counts"`
	// Stage is a [job.Summary.Progress].
	Stage string `json:"progress,omitempty"`
}

// Progress returns how many minions have returned, and how many there are.
func (s Summary) Progress() (returned, total int) {
	for _, n := range s.Counts {
		total += n
	}
	return total - s.Counts[result.Pending] - s.Counts[result.Missing], total
}

// A Job is a [job.Job].
type Job struct {
	Summary
	Args     msgpack.Value                  `json:"arg"`
	Minions  msgpack.Sorted[string, Minion] `json:"minions"`
	Damage   []string                       `json:"damage,omitempty"`
	Gaps     []Gap                          `json:"gaps,omitempty"`
	Unknown  []string                       `json:"unknown_targets,omitempty"`
	Parent   string                         `json:"parent,omitempty"`
	Children []Child                        `json:"children,omitempty"`
}

// MinionsField is the field of a [Job] that can have any size.
const MinionsField = "minions"

// A Child is a [job.Child]. Job is absent if the log has nothing of it.
type Child struct {
	Step     string   `json:"step"`
	JID      string   `json:"jid"`
	Job      *Summary `json:"job,omitempty"`
	Children []Child  `json:"children,omitempty"`
}

// An Outcome is a [job.Outcome].
type Outcome struct {
	Verdict result.Verdict `json:"verdict,omitempty"`
	Reason  string         `json:"reason,omitempty"`
	States  *States        `json:"states,omitempty"`
	Gap     bool           `json:"gap,omitempty"`
}

// States is a [job.States].
type States struct {
	Total   int     `json:"total"`
	Failed  int     `json:"failed"`
	Changed int     `json:"changed"`
	Drifted int     `json:"drifted"`
	Millis  float64 `json:"duration_ms"`
}

// A Minion is a [job.Minion].
type Minion struct {
	Outcome
	Return
	Late       bool     `json:"late,omitempty"`
	Trimmed    bool     `json:"trimmed,omitempty"`
	Lost       bool     `json:"lost,omitempty"`
	Unexpected bool     `json:"unexpected,omitempty"`
	Conflict   bool     `json:"conflict,omitempty"`
	Conflicts  []Return `json:"conflicts,omitempty"`
	Syndic     string   `json:"syndic,omitempty"`
	RunningAt  Time     `json:"running_at,omitempty"`
	// Omitted stands for results that were left out on request. It is a [job.Minion.Likeness].
	Omitted string `json:"omitted,omitempty"`
}

// WithoutResults returns a copy that lacks the value of each return.
func (m Minion) WithoutResults() Minion {
	m.Value, m.Conflicts = nil, slices.Clone(m.Conflicts)
	for i := range m.Conflicts {
		m.Conflicts[i].Value = nil
	}
	return m
}

// A Return is one answer of a minion. Its fields are null until there is one.
type Return struct {
	Value    msgpack.Value    `json:"return"`
	Retcode  msgpack.Value    `json:"retcode"`
	Success  msgpack.Value    `json:"success,omitempty"`
	Seq      uint64           `json:"seq,omitempty"`
	Time     Time             `json:"time,omitempty"`
	Master   string           `json:"master,omitempty"`
	Direct   bool             `json:"direct,omitempty"`
	Redacted []string         `json:"redacted,omitempty"`
	Revision *result.Revision `json:"revision,omitempty"`
}

// A Happening is an event as a watcher gets it: a return comes with its outcome.
type Happening struct {
	Event
	Outcome
}

// Closed says how many minions were declared missing.
type Closed struct {
	Missing int `json:"missing"`
}

// Outcomes is a [job.Outcomes].
type Outcomes struct {
	Summary
	Args     msgpack.Value `json:"arg"`
	Unknown  []string      `json:"unknown_targets,omitempty"`
	Parent   string        `json:"parent,omitempty"`
	Children []Child       `json:"children,omitempty"`
	Groups   []Group       `json:"groups"`
	Slowest  *Group        `json:"slowest,omitempty"`
	Damage   []string      `json:"damage,omitempty"`
	Gaps     []Gap         `json:"gaps,omitempty"`
}

// A Group is a [job.Group].
type Group struct {
	Outcome
	Key        string      `json:"key,omitempty"`
	Minions    []string    `json:"minions"`
	Late       bool        `json:"late,omitempty"`
	Unexpected bool        `json:"unexpected,omitempty"`
	Trimmed    bool        `json:"trimmed,omitempty"`
	Returns    []ReturnRef `json:"returns"`
}

// A ReturnRef is a [job.ReturnRef].
type ReturnRef struct {
	Seq  uint64 `json:"seq"`
	Size int    `json:"bytes"`
}

// A Period is a [job.Period].
type Period struct {
	Start    Time                                `json:"start"`
	Jobs     msgpack.Sorted[result.Status, int]  `json:"jobs"`
	Verdicts msgpack.Sorted[result.Verdict, int] `json:"verdicts"`
}

// Overdue lists a master's jobs that need a probe, and says how often it must ask again
// and send heartbeats.
type Overdue struct {
	Jobs      []OverdueJob `json:"jobs"`
	Poll      float64      `json:"poll_seconds"`
	Heartbeat float64      `json:"heartbeat_seconds"`
}

// An OverdueJob is a [job.Overdue].
type OverdueJob struct {
	JID     string   `json:"jid"`
	Minions []string `json:"minions"`
}
