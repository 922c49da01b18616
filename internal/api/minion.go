package api

import "jobledger/internal/encoding/msgpack"

// A Standing is a [job.Standing]. What a minion has never done is null.
type Standing struct {
	ID       string `json:"id"`
	LastSeen *Time  `json:"last_seen"`
	LastRun  *Run   `json:"last_run"`
	Runs     []Run  `json:"runs,omitempty"`
}

// A Run is a state run. Where it is only referred to, it has no outcome.
type Run struct {
	JID  string `json:"jid"`
	Time Time   `json:"time"`
	Outcome
}

// A Diagnosis is a minion's standing, and what fails in its last state run.
type Diagnosis struct {
	Standing
	Failing []Regression `json:"failing"`
}

// A Regression is a [job.Regression].
type Regression struct {
	State       string `json:"state"`
	Function    string `json:"function"`
	Name        string `json:"name"`
	Message     string `json:"message"`
	LastPassed  *Run   `json:"last_passed"`
	FirstFailed *Run   `json:"first_failed"`
}

// A Part is a [job.Part].
type Part struct {
	JID   string        `json:"jid"`
	Time  Time          `json:"time"`
	Fun   msgpack.Value `json:"fun"`
	Brief string        `json:"brief"`
	User  string        `json:"user"`
	Outcome
	Late bool `json:"late,omitempty"`
}

// A Cause is a [job.Cause].
type Cause struct {
	State    string   `json:"state"`
	Function string   `json:"function"`
	Message  string   `json:"message"`
	Minions  []string `json:"minions"`
	Since    Time     `json:"since"`
}
