package api

import (
	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/result"
)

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
