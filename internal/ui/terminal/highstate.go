package terminal

import (
	"fmt"
	"strings"

	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/result"
)

// What Salt calls each verdict of a state, in full and in terse output.
var saltWords = map[result.Verdict]struct{ full, terse string }{
	result.OK:      {"True", "Clean"},
	result.Changed: {"True", "Changed"},
	result.Drifted: {"None", "Differs"},
	result.Failed:  {"False", "Failed"},
}

// highstate prints a state run as Salt's own outputter does. Unless the detail
// is full, it leaves out the states that had nothing to do.
func (s *Screen) highstate(minion string, run result.Run, detail Detail) {
	if run.Tool() == result.Ansible {
		s.tasks(run, detail)
		return
	}
	n, changed, millis := run.Count(), 0, 0.0
	for _, state := range run {
		if state.Verdict != result.OK || detail == Full {
			s.state(state, detail)
		}
		if msgpack.Len(state.Changes) > 0 { // Salt counts these, whatever their result
			changed++
		}
		millis += state.Millis
	}

	var kinds []string
	if n.Drifted > 0 {
		kinds = append(kinds, s.paint("drifted", fmt.Sprint("unchanged=", n.Drifted)))
	}
	if changed > 0 {
		kinds = append(kinds, s.paint("changed", fmt.Sprint("changed=", changed)))
	}
	succeeded := fmt.Sprint("Succeeded: ", len(run)-n.Failed)
	if kinds != nil {
		succeeded += " (" + strings.Join(kinds, ", ") + ")"
	}
	failed := fmt.Sprint("Failed:    ", n.Failed)
	if n.Failed > 0 {
		failed = s.paint("failed", failed)
	}
	s.Linef("\nSummary for %s\n------------\n%s\n%s\n------------", Safe(minion), succeeded, failed)
	s.Linef("Total states run: %5d\nTotal run time: %s", len(run), duration(millis))
}

func duration(millis float64) string {
	if millis >= 1000 {
		return fmt.Sprintf("%.3f s", millis/1000)
	}
	return fmt.Sprintf("%.3f ms", millis)
}

func (s *Screen) state(state *result.StateResult, detail Detail) {
	const indent = "              "
	field := func(name, value string) {
		first, rest, _ := strings.Cut(strings.TrimSpace(value), "\n")
		s.Linef("%s", s.paint(string(state.Verdict), strings.TrimRight(fmt.Sprintf("%12s: %s", name, Safe(first)), " ")))
		s.block(indent, rest)
	}
	s.Linef("----------")
	field("ID", state.ID)
	field("Function", state.Function)
	if state.Name != state.ID {
		field("Name", state.Name)
	}
	field("Result", saltWords[state.Verdict].full)
	field("Comment", detail.text(state.Comment))
	if state.Started != "" {
		// Salt gives no zone with it, and a guess could be hours off.
		field("Started", state.Started+" (minion's clock)")
	}
	field("Duration", duration(state.Millis))
	field("Changes", "")
	if msgpack.Len(state.Changes) > 0 {
		s.nested(indent, detail.inside(state.Changes))
	}
}

// terse prints a line for each state that did something, failures first.
func (s *Screen) terse(run result.Run) {
	for _, state := range run.ByBlame() {
		word := saltWords[state.Verdict].terse
		if state.Task != nil {
			word = state.Status()
		}
		if state.Notable() {
			s.Linef("    %s: %s%s", word, stateName(state.ID, state.Function), unlessEmpty(": %s", Safe(state.Message())))
		}
	}
}
