package api

import (
	"fmt"

	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/result"
)

// An Attribution says who makes a change to the topology, and why.
type Attribution struct {
	// ID makes a change safe to repeat: it counts once for each. It may be empty.
	ID   string `json:"id"`
	User string `json:"user"`
	Note string `json:"note,omitempty"`
}

// A Change is operations on the topology, on their way in.
type Change struct {
	Attribution
	Ops []msgpack.Value `json:"ops"`
}

// A FleetFile is one to plan or to apply. File is its name, for errors.
type FleetFile struct {
	Attribution
	File  string `json:"file"`
	Text  string `json:"text"`
	Prune bool   `json:"prune"`
}

// Changed says what became of a change. Revision is the new one, or else the
// one that it found.
type Changed struct {
	Revision uint64 `json:"revision"`
	Changed  bool   `json:"changed"`
	// Results has one for each operation.
	Results []msgpack.Value `json:"results,omitempty"`
}

// Applied says what a fleet file changed, or would.
type Applied struct {
	Revision uint64 `json:"revision"`
	Changed  bool   `json:"changed"`
	Difference
	Warnings []Problem `json:"warnings"`
}

// A Revision is a [topology.Revision]. In a list, Ops has only the first few.
type Revision struct {
	Revision uint64 `json:"revision"`
	Seq      uint64 `json:"seq"`
	Time     Time   `json:"time"`
	Attribution
	Counts msgpack.Sorted[string, int] `json:"counts"`
	Ops    []msgpack.Value             `json:"ops"`
}

// An Overview is the topology joined to the jobs.
type Overview struct {
	Revision uint64 `json:"revision"`
	// Services are in the order of their dependencies, unless those form a cycle.
	Services  []Service  `json:"services"`
	Relations []Relation `json:"relations"`
	Machines  []Machine  `json:"machines"`
	Damage    []string   `json:"damage,omitempty"`
}

// A Service is one with its health. Other services go by their names.
type Service struct {
	ID     string `json:"id"`
	Name   string `json:"name"`
	Module string `json:"module,omitempty"`
	// Verdict is the worst of its units', if any has one.
	Verdict   result.Verdict `json:"verdict,omitempty"`
	Units     []Unit         `json:"units"`
	DependsOn []string       `json:"depends_on"`
	// Dependents are all that depend on it, however remotely, if it is failing.
	Dependents []string `json:"dependents,omitempty"`
	// AffectedBy are the failing ones that it depends on, however remotely.
	AffectedBy []string `json:"affected_by,omitempty"`
}

// Failing reports whether a verdict is one that puts dependents at risk.
func Failing(v result.Verdict) bool { return v == result.Failed || v == result.Missing }

// Latest is the job that decides how something stands. It is empty if there is none.
type Latest struct {
	Verdict result.Verdict `json:"verdict,omitempty"`
	Reason  string         `json:"reason,omitempty"`
	JID     string         `json:"jid,omitempty"`
	Time    Time           `json:"time,omitempty"`
}

// A Unit is one with its health. A subordinate has its principal's name and machine.
type Unit struct {
	ID        string `json:"id"`
	Name      string `json:"name"`
	Machine   string `json:"machine,omitempty"`
	Principal string `json:"principal,omitempty"`
	Latest
}

// A Relation has its members by the names of their services.
type Relation struct {
	ID        string                         `json:"id"`
	Interface string                         `json:"interface"`
	Scope     string                         `json:"scope"`
	Services  msgpack.Sorted[string, Member] `json:"services"`
	Disabled  bool                           `json:"disabled,omitempty"`
}

// A Member is one service's part in a relation. Name is its own label for that.
type Member struct {
	Name string `json:"name"`
	Role string `json:"role"`
}

// A Machine is one that is declared, or has been part of a job, or both.
type Machine struct {
	ID       string `json:"id"`
	Declared bool   `json:"declared"`
	// LastSeen is null if it has never answered.
	LastSeen *Time    `json:"last_seen"`
	Master   string   `json:"master,omitempty"`
	Syndic   string   `json:"syndic,omitempty"`
	Units    []string `json:"units"`
	Latest
}

// Targets are the machines of a service or a unit.
type Targets struct {
	Name    string   `json:"name"`
	Minions []string `json:"minions"`
}

// A Pillar is what one minion is told: its services, by name.
type Pillar struct {
	Revision uint64                       `json:"revision"`
	Services msgpack.Sorted[string, Role] `json:"services"`
}

// An Instance is a unit, as the fleet file's references see it.
type Instance struct {
	Cluster string        `json:"cluster"`
	Service string        `json:"service"`
	Unit    string        `json:"unit"`
	Node    msgpack.Value `json:"node"`
	Options msgpack.Value `json:"options"`
}

// A Role is a minion's own instance. Each of its Deps is a list of instances,
// or for one that is single or local, an instance or null.
type Role struct {
	Instance
	Module string                      `json:"module"`
	Deps   msgpack.Sorted[string, any] `json:"deps"`
}

// A Rollout is the order in which services run a command.
type Rollout struct {
	Revision uint64  `json:"revision"`
	Stages   []Stage `json:"stages"`
}

// A Stage is one service's part in a rollout.
type Stage struct {
	Service string `json:"service"`
	// After are the earlier stages that must have gone well.
	After   []string `json:"after"`
	Minions []string `json:"minions"`
	Steps   []Step   `json:"steps"`
}

// A Step is a call of a Salt function. It is Testable if test=True makes it harmless.
type Step struct {
	Fun      string        `json:"fun"`
	Arg      msgpack.Value `json:"arg"`
	Kwarg    msgpack.Value `json:"kwarg"`
	Testable bool          `json:"testable"`
}

// A Difference is what a plan changes in a topology.
type Difference struct {
	Steps []PlanStep `json:"changes"`
	// Kept are the removals that were left undone.
	Kept []PlanStep `json:"kept"`
}

// A PlanStep is all that is done in one way to one kind of thing.
type PlanStep struct {
	// Action is add, change or remove.
	Action string `json:"action"`
	// What is machines, services, relations, or of one Service: units, options or settings.
	What    string `json:"what"`
	Service string `json:"service,omitempty"`
	// Names are those of the things. For units they are their machines', where they have any.
	Names []string `json:"names"`
}

// A Problem is a fault in a fleet file. Its message ends with the fix.
type Problem struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Kind    Kind   `json:"kind"`
	Message string `json:"message"`
}

func (p *Problem) Error() string {
	return fmt.Sprintf("%s:%d: %s: %s", p.File, p.Line, p.Kind, p.Message)
}
