package api

import (
	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/result"
)

// A StateName is a [result.StateName].
type StateName struct {
	State    string `json:"state"`
	Function string `json:"function"`
	SLS      string `json:"sls"`
}

// StateNameOf returns the document of a name.
func StateNameOf(n result.StateName) StateName { return StateName{n.State, n.Function, n.Source} }

// RevisionOf returns nil for a revision that is not known.
func RevisionOf(r result.Revision) *result.Revision {
	if r == (result.Revision{}) {
		return nil
	}
	return &r
}

// A StateChange is a [states.Change].
type StateChange struct {
	JID      string `json:"jid"`
	Minion   string `json:"minion"`
	Time     Time   `json:"time"`
	User     string `json:"user"`
	Schedule string `json:"schedule,omitempty"`
	StateName
	Name     string           `json:"name"`
	Names    []string         `json:"names,omitempty"`
	Changes  msgpack.Value    `json:"changes"`
	Verdict  result.Verdict   `json:"verdict"`
	Intent   string           `json:"intent,omitempty"`
	Revision *result.Revision `json:"revision,omitempty"`
}

// A FleetState is a [states.State].
type FleetState struct {
	StateName
	Minions  []string `json:"minions"`
	Total    int      `json:"total"`
	Failing  int      `json:"failing"`
	Drifted  int      `json:"drifted"`
	Flapping int      `json:"flapping"`
	Slow     int      `json:"slow"`
	Millis   float64  `json:"duration_ms,omitempty"`
	Longest  float64  `json:"longest_ms,omitempty"`
	Earlier  float64  `json:"earlier_ms,omitempty"`
	Slowed   int      `json:"slowed,omitempty"`
	New      bool     `json:"newly_slow,omitempty"`
}

// A StateInstance is a [states.Instance].
type StateInstance struct {
	Minion string `json:"minion"`
	StateName
	Verdict  result.Verdict `json:"verdict"`
	Message  string         `json:"message,omitempty"`
	Flapping bool           `json:"flapping"`
	Since    *Run           `json:"since"`
	Longer   bool           `json:"longer,omitempty"`
	History  []StateRun     `json:"history"`
}

// A StateRun is a [states.StateRun].
type StateRun struct {
	Run
	Test   bool    `json:"test,omitempty"`
	Millis float64 `json:"duration_ms,omitempty"`
}

// Hits are [history.Hits].
type Hits struct {
	Page[Hit]
	Progress float64 `json:"progress"`
	Lost     int     `json:"lost,omitempty"`
}

// A Hit is a [history.Hit].
type Hit struct {
	JID     string        `json:"jid"`
	Minion  string        `json:"minion"`
	Time    Time          `json:"time"`
	Fun     msgpack.Value `json:"fun"`
	Place   string        `json:"where"`
	Excerpt string        `json:"excerpt"`
	Seq     uint64        `json:"seq"`
}

// The ways in which a state can differ between two jobs.
const (
	Broke   = "broke"
	Differs = "differs" // it fails for another reason, or has begun or ceased to drift
	Healed  = "healed"
	Came    = "came"
	Went    = "went"
	Slowed  = "slowed"
)

// A StateDifference is how one state on one minion differs between two jobs. Without
// a state, it is about the minion's return as a whole.
type StateDifference struct {
	Minion string `json:"minion"`
	StateName
	Name   string `json:"name"`
	Change string `json:"change"`
	// Before and After are null for the job that lacks it.
	Before *Ending `json:"before"`
	After  *Ending `json:"after"`
}

// An Ending is how a state or a return went in one job.
type Ending struct {
	Verdict result.Verdict `json:"verdict"`
	Message string         `json:"message,omitempty"`
	Millis  float64        `json:"duration_ms"`
}
