package api

import "jobledger/projections/job"

// A Gap is a [job.Gap].
type Gap struct {
	Seq     uint64 `json:"seq"`
	Master  string `json:"master,omitempty"`
	Minion  string `json:"minion,omitempty"`
	Cause   string `json:"cause"`
	Count   uint64 `json:"count"`
	From    Time   `json:"from"`
	Until   Time   `json:"until"`
	Certain bool   `json:"certain"`
}

func gapOf(g job.Gap) Gap {
	return Gap{g.Seq, g.Master, g.Minion, g.Cause, g.Count, TimeOf(g.From), TimeOf(g.Until), g.Certain}
}

// A Backlog is what waits in a master's spool.
type Backlog struct {
	Master   string `json:"master"`
	Records  int64  `json:"records"`
	Bytes    int64  `json:"bytes"`
	MaxBytes int64  `json:"max_bytes"`
}
