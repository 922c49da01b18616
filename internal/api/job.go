package api

import (
	"time"

	"jobledger/internal/pack"
	"jobledger/ledger"
	"jobledger/projections/job"
	"jobledger/subjects"
)

// A Summary is a [job.Summary].
type Summary struct {
	JID         string                        `json:"jid"`
	Fun         ledger.Value                  `json:"fun"`
	Brief       string                        `json:"brief"`
	Target      ledger.Value                  `json:"tgt"`
	TargetType  string                        `json:"tgt_type"`
	User        string                        `json:"user"`
	Status      job.Status                    `json:"status"`
	Time        Time                          `json:"time"`
	Schedule    string                        `json:"schedule,omitempty"`
	Metadata    ledger.Value                  `json:"metadata,omitempty"`
	Masters     []string                      `json:"masters,omitempty"`
	Published   bool                          `json:"published"`
	SelfStarted bool                          `json:"self_started,omitempty"`
	Conflict    bool                          `json:"conflict,omitempty"`
	Counts      pack.Sorted[job.Verdict, int] `json:"counts"`
}

// SummaryOf returns the document of s.
func SummaryOf(s job.Summary) Summary {
	return Summary{
		JID: s.JID, Fun: s.Fun, Brief: s.Brief, Target: s.Target, TargetType: s.TargetType, User: s.User,
		Status: s.Status, Time: TimeOf(s.Time), Schedule: s.Schedule, Metadata: s.Metadata, Masters: s.Masters,
		Published: s.Published, SelfStarted: s.SelfStarted, Conflict: s.Conflict,
		Counts: pack.Sorted[job.Verdict, int](s.Counts),
	}
}

// Progress returns how many minions have returned, and how many there are.
func (s Summary) Progress() (returned, total int) {
	for _, n := range s.Counts {
		total += n
	}
	return total - s.Counts[job.Pending] - s.Counts[job.Missing], total
}

// A Job is a [job.Job].
type Job struct {
	Summary
	Args     ledger.Value                `json:"arg"`
	Minions  pack.Sorted[string, Minion] `json:"minions"`
	Damage   []string                    `json:"damage,omitempty"`
	Gaps     []Gap                       `json:"gaps,omitempty"`
	Unknown  []string                    `json:"unknown_targets,omitempty"`
	Parent   string                      `json:"parent,omitempty"`
	Children []Child                     `json:"children,omitempty"`
}

// A Child is a [job.Child]. Job is absent if the log has nothing of it.
type Child struct {
	Step     string   `json:"step"`
	JID      string   `json:"jid"`
	Job      *Summary `json:"job,omitempty"`
	Children []Child  `json:"children,omitempty"`
}

func childOf(c job.Child) Child {
	doc := Child{Step: c.Step, JID: c.Summary.JID, Children: each(c.Children, childOf)}
	if c.Summary.Status != "" {
		doc.Job = new(SummaryOf(c.Summary))
	}
	return doc
}

// An Outcome is a [job.Outcome].
type Outcome struct {
	Verdict job.Verdict `json:"verdict,omitempty"`
	Reason  string      `json:"reason,omitempty"`
	States  *States     `json:"states,omitempty"`
	Gap     bool        `json:"gap,omitempty"`
}

// States is a [job.States].
type States struct {
	Total   int     `json:"total"`
	Failed  int     `json:"failed"`
	Changed int     `json:"changed"`
	Drifted int     `json:"drifted"`
	Millis  float64 `json:"duration_ms"`
}

func outcomeOf(o job.Outcome) Outcome {
	doc := Outcome{Verdict: o.Verdict, Reason: o.Reason, Gap: o.Gap}
	if n := o.States; n != nil {
		doc.States = &States{n.Total, n.Failed, n.Changed, n.Drifted, float64(n.Duration) / float64(time.Millisecond)}
	}
	return doc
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
}

// A Return is one answer of a minion. Its fields are null until there is one.
type Return struct {
	Value    ledger.Value `json:"return"`
	Retcode  ledger.Value `json:"retcode"`
	Success  ledger.Value `json:"success,omitempty"`
	Seq      uint64       `json:"seq,omitempty"`
	Time     Time         `json:"time,omitempty"`
	Master   string       `json:"master,omitempty"`
	Direct   bool         `json:"direct,omitempty"`
	Redacted []string     `json:"redacted,omitempty"`
}

// JobOf returns the document of j.
func JobOf(j job.Job) Job {
	doc := Job{
		Summary: SummaryOf(j.Summary), Args: j.Args, Minions: make(map[string]Minion, len(j.Minions)),
		Damage: j.Damage, Gaps: each(j.Gaps, gapOf), Unknown: j.Unknown, Parent: j.Parent, Children: each(j.Children, childOf),
	}
	for id, m := range j.Minions {
		minion := Minion{
			Outcome: outcomeOf(m.Outcome), Late: m.Late, Lost: m.Lost, Trimmed: m.Trimmed, Unexpected: m.Unexpected, Syndic: m.Syndic, RunningAt: TimeOf(m.RunningAt),
			Conflict: len(m.Conflicts) > 0, Conflicts: each(m.Conflicts, returnOf),
		}
		if m.Event != nil {
			minion.Return = returnOf(m.Event)
		}
		doc.Minions[id] = minion
	}
	return doc
}

func returnOf(e *ledger.Event) Return {
	return Return{
		Value: e.Data.Get("return"), Retcode: e.Data.Get("retcode"), Success: e.Data.Get("success"),
		Seq: e.Seq, Time: TimeOf(e.Occurred), Master: e.Master, Direct: e.Direct, Redacted: e.Redacted,
	}
}

// A Happening is an event as a watcher gets it: a return comes with its outcome.
type Happening struct {
	Event
	Outcome
}

// HappeningOf returns the document of e.
func HappeningOf(e ledger.Event) Happening {
	doc := Happening{Event: EventOf(e)}
	if e.Kind == subjects.Return {
		doc.Outcome = outcomeOf(job.Judge(e.Data))
	}
	return doc
}

// Closed says how many minions were declared missing.
type Closed struct {
	Missing int `json:"missing"`
}
