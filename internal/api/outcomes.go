package api

import (
	"jobledger/internal/pack"
	"jobledger/ledger"
	"jobledger/projections/job"
)

// A Roll is a [job.Roll].
type Roll struct {
	Summary
	Args     ledger.Value `json:"arg"`
	Unknown  []string     `json:"unknown_targets,omitempty"`
	Parent   string       `json:"parent,omitempty"`
	Children []Child      `json:"children,omitempty"`
	Groups   []Group      `json:"groups"`
	Slowest  *Group       `json:"slowest,omitempty"`
	Damage   []string     `json:"damage,omitempty"`
}

// RollOf returns the document of r.
func RollOf(r job.Roll) Roll {
	doc := Roll{
		Summary: SummaryOf(r.Summary), Args: r.Args, Unknown: r.Unknown, Damage: r.Damage,
		Parent: r.Parent, Children: each(r.Children, childOf), Groups: each(r.Groups, groupOf),
	}
	if r.Slowest != nil {
		doc.Slowest = new(groupOf(*r.Slowest))
	}
	return doc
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

func groupOf(g job.Group) Group {
	return Group{outcomeOf(g.Outcome), g.Key, g.Minions, g.Late, g.Unexpected, g.Trimmed, each(g.Returns, func(r job.ReturnRef) ReturnRef { return ReturnRef(r) })}
}

// A Period is a [job.Period].
type Period struct {
	Start    Time                          `json:"start"`
	Jobs     pack.Sorted[job.Status, int]  `json:"jobs"`
	Verdicts pack.Sorted[job.Verdict, int] `json:"verdicts"`
}

// PeriodOf returns the document of p.
func PeriodOf(p job.Period) Period {
	return Period{TimeOf(p.Start), p.Jobs, pack.Sorted[job.Verdict, int](p.Verdicts)}
}
