package api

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

// A Backlog is what waits in a master's spool.
type Backlog struct {
	Master   string `json:"master"`
	Records  int64  `json:"records"`
	Bytes    int64  `json:"bytes"`
	MaxBytes int64  `json:"max_bytes"`
}
