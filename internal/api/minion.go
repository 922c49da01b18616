package api

import (
	"jobledger/ledger"
	"jobledger/projections/job"
)

// A Standing is a [job.Health]. What a minion has never done is null.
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

// StandingOf returns the document of h.
func StandingOf(h job.Health) Standing {
	doc := Standing{ID: h.ID, Runs: each(h.Runs, runOf)}
	if !h.Seen.IsZero() {
		doc.LastSeen = new(TimeOf(h.Seen))
	}
	if h.LastRun != nil {
		doc.LastRun = new(runOf(*h.LastRun))
	}
	return doc
}

func runOf(r job.Run) Run { return Run{r.JID, TimeOf(r.Time), outcomeOf(r.Outcome)} }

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

// DiagnosisOf returns the document of what [job.Diagnose] found.
func DiagnosisOf(h job.Health, failing []job.Regression) Diagnosis {
	ref := func(r job.RunRef) *Run {
		if r.JID == "" {
			return nil
		}
		return &Run{JID: r.JID, Time: TimeOf(r.Time)}
	}
	return Diagnosis{StandingOf(h), each(failing, func(r job.Regression) Regression {
		return Regression{r.State, r.Function, r.Name, r.Message, ref(r.LastPassed), ref(r.FirstFailed)}
	})}
}

// A Part is a [job.Part].
type Part struct {
	JID   string       `json:"jid"`
	Time  Time         `json:"time"`
	Fun   ledger.Value `json:"fun"`
	Brief string       `json:"brief"`
	User  string       `json:"user"`
	Outcome
	Late bool `json:"late,omitempty"`
}

// PartOf returns the document of p.
func PartOf(p job.Part) Part {
	return Part{p.Job.JID, TimeOf(p.Job.Time), p.Job.Fun, p.Job.Brief, p.Job.User, outcomeOf(p.Outcome), p.Late}
}

// A Cause is a [job.Cause].
type Cause struct {
	State    string   `json:"state"`
	Function string   `json:"function"`
	Message  string   `json:"message"`
	Minions  []string `json:"minions"`
	Since    Time     `json:"since"`
}

// CauseOf returns the document of c.
func CauseOf(c job.Cause) Cause {
	return Cause{c.State, c.Function, c.Message, c.Minions, TimeOf(c.Since)}
}
