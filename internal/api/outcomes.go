package api

import (
	"jobledger/internal/pack"
	"jobledger/internal/report"
	"jobledger/ledger"
	"jobledger/projections/job"
)

// A Roll is a [report.Roll].
type Roll struct {
	Summary
	Args     ledger.Value `json:"arg"`
	Unknown  []string     `json:"unknown_targets,omitempty"`
	Parent   string       `json:"parent,omitempty"`
	Children []Child      `json:"children,omitempty"`
	Groups   []Group      `json:"groups"`
	Slowest  *Group       `json:"slowest,omitempty"`
	Damage   []string     `json:"damage,omitempty"`
	Gaps     []Gap        `json:"gaps,omitempty"`
}

// RollOf returns the document of r.
func RollOf(r report.Roll[job.Job, job.Outcome]) Roll {
	doc := Roll{
		Summary: SummaryOf(r.Job.Summary), Args: r.Job.Args, Unknown: r.Job.Unknown, Damage: r.Job.Damage, Gaps: each(r.Job.Gaps, gapOf),
		Parent: r.Job.Parent, Children: each(r.Job.Children, childOf), Groups: each(r.Groups, groupOf),
	}
	if r.Slowest != nil {
		doc.Slowest = new(groupOf(*r.Slowest))
	}
	return doc
}

// A Group is a [report.Group].
type Group struct {
	Outcome
	Key        string      `json:"key,omitempty"`
	Minions    []string    `json:"minions"`
	Late       bool        `json:"late,omitempty"`
	Unexpected bool        `json:"unexpected,omitempty"`
	Trimmed    bool        `json:"trimmed,omitempty"`
	Returns    []ReturnRef `json:"returns"`
}

// A ReturnRef is a [report.ReturnRef].
type ReturnRef struct {
	Seq  uint64 `json:"seq"`
	Size int    `json:"bytes"`
}

func groupOf(g report.Group[job.Outcome]) Group {
	return Group{outcomeOf(g.Outcome), g.Key, g.Minions, g.Late, g.Unexpected, g.Trimmed, each(g.Returns, func(r report.ReturnRef) ReturnRef { return ReturnRef(r) })}
}

// A Period is a [report.Period].
type Period struct {
	Start    Time                          `json:"start"`
	Jobs     pack.Sorted[job.Status, int]  `json:"jobs"`
	Verdicts pack.Sorted[job.Verdict, int] `json:"verdicts"`
}

// PeriodOf returns the document of p.
func PeriodOf(p report.Period[job.Status, job.Verdict]) Period {
	return Period{TimeOf(p.Start), p.Jobs, p.Verdicts}
}
