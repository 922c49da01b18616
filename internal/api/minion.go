package api

import (
	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/result"
)

// A Standing is how a minion stands across all jobs. What it has never done is null.
type Standing struct {
	ID string `json:"id"`
	// Verdict is the first that holds of failed, missing, drifted and silent, or else that of
	// its last state run. It is empty for a minion that answers and has run no states.
	Verdict result.Verdict `json:"verdict,omitempty"`
	Reason  string         `json:"reason"`
	// JID is the job that shows it.
	JID string `json:"jid,omitempty"`
	// FailingStates counts a run that failed as a whole as one.
	FailingStates int `json:"failing_states"`
	DriftedStates int `json:"drifted_states"`
	// A minion is Missing if it has left a job unanswered since it was last seen.
	Missing  bool  `json:"missing"`
	Silent   bool  `json:"silent"`
	Retired  Time  `json:"retired,omitempty"`
	LastSeen *Time `json:"last_seen"`
	LastRun  *Run  `json:"last_run"`
	Runs     []Run `json:"runs,omitempty"`
}

// Has reports whether a verdict holds, also where a worse one is shown.
func (s Standing) Has(v result.Verdict) bool {
	return v == s.Verdict || v == result.Drifted && s.DriftedStates > 0 || v == result.Missing && s.Missing || v == result.Silent && s.Silent
}

// Remark returns what there is to say beside the verdict: that the minion is gone, or nothing.
func (s Standing) Remark() string {
	switch {
	case s.Retired != "":
		return "retired"
	case s.Verdict == result.Missing || s.Verdict == result.Silent:
		return ""
	case s.Missing:
		return string(result.Missing)
	case s.Silent:
		return string(result.Silent)
	}
	return ""
}

// A Run is a state run. Where it is only referred to, it has no outcome.
type Run struct {
	JID  string `json:"jid"`
	Time Time   `json:"time"`
	Outcome
	Revision *result.Revision `json:"revision,omitempty"`
}

// A Diagnosis is a minion's standing, with each state that is failing or has drifted.
type Diagnosis struct {
	Standing
	Failing []Regression   `json:"failing"`
	Drifted []StateFinding `json:"drifted"`
}

// A StateFinding is a [states.Finding].
type StateFinding struct {
	State    string `json:"state"`
	Function string `json:"function"`
	Name     string `json:"name"`
	SLS      string `json:"sls,omitempty"`
	Playbook string `json:"playbook,omitempty"`
	Message  string `json:"message"`
	Run      *Run   `json:"run"`
}

// A Regression is a [states.Regression].
type Regression struct {
	StateFinding
	LastPassed  *Run `json:"last_passed"`
	FirstFailed *Run `json:"first_failed"`
}

// Retired is the answer to a [result.Retirement].
type Retired struct {
	Seq     uint64   `json:"seq"`
	Minions []string `json:"minions"`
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

// A Cause is a [states.Cause].
type Cause struct {
	State    string   `json:"state"`
	Function string   `json:"function"`
	Message  string   `json:"message"`
	Minions  []string `json:"minions"`
	Since    Time     `json:"since"`
	// FirstFailed and LastPassed are runs of FirstMinion.
	FirstMinion string `json:"first_minion"`
	FirstFailed *Run   `json:"first_failed"`
	LastPassed  *Run   `json:"last_passed"`
}
