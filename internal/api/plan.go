package api

import "fmt"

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
