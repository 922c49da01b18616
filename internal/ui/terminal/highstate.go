package terminal

import (
	"fmt"
	"slices"
	"strings"

	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/result"
)

// How each result is painted, and what Salt calls it in full and in terse output.
var results = [...]struct{ verdict, full, terse string }{
	result.StateUnchanged:   {"ok", "True", "Clean"},
	result.StateChanged:     {"changed", "True", "Changed"},
	result.StateWouldChange: {"drifted", "None", "Differs"},
	result.StateFailed:      {"failed", "False", "Failed"},
}

// highstate prints a state run as Salt's own outputter does. Unless the detail
// is full, it leaves out the states that had nothing to do.
func (s *Screen) highstate(minion string, run []result.State, detail Detail) {
	var n [len(results)]int
	var millis float64
	for _, state := range run {
		n[state.Result]++
		if state.Result != result.StateUnchanged || detail == Full {
			s.state(state)
		}
		millis += state.Millis
	}

	var kinds []string
	if n[result.StateWouldChange] > 0 {
		kinds = append(kinds, s.paint("drifted", fmt.Sprint("unchanged=", n[result.StateWouldChange])))
	}
	// Salt counts every state that has changes, whatever its result.
	if changed := len(slices.DeleteFunc(slices.Clone(run), func(state result.State) bool {
		return msgpack.Len(msgpack.Get(state.Fields, "changes")) == 0
	})); changed > 0 {
		kinds = append(kinds, s.paint("changed", fmt.Sprint("changed=", changed)))
	}
	succeeded := fmt.Sprint("Succeeded: ", len(run)-n[result.StateFailed])
	if kinds != nil {
		succeeded += " (" + strings.Join(kinds, ", ") + ")"
	}
	failed := fmt.Sprint("Failed:    ", n[result.StateFailed])
	if n[result.StateFailed] > 0 {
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

func (s *Screen) state(state result.State) {
	const indent = "              "
	look := results[state.Result]
	field := func(name, value string) {
		first, rest, _ := strings.Cut(strings.TrimSpace(value), "\n")
		s.Linef("%s", s.paint(look.verdict, strings.TrimRight(fmt.Sprintf("%12s: %s", name, Safe(first)), " ")))
		s.block(indent, rest)
	}
	id, function, name := result.SplitKey(state.Key)
	s.Linef("----------")
	field("ID", id)
	field("Function", function)
	if name != id {
		field("Name", name)
	}
	field("Result", look.full)
	field("Comment", state.Comment())
	if started := msgpack.Text(msgpack.Get(state.Fields, "start_time")); started != "" {
		// Salt gives no zone with it, and a guess could be hours off.
		field("Started", started+" (minion's clock)")
	}
	field("Duration", duration(state.Millis))
	field("Changes", "")
	if changes := msgpack.Get(state.Fields, "changes"); msgpack.Len(changes) > 0 {
		s.nested(indent, changes)
	}
}

// terse prints a line for each state that did something, failures first.
func (s *Screen) terse(run []result.State) {
	result.SortByBlame(run)
	for _, state := range run {
		if state.Result != result.StateUnchanged {
			id, function, _ := result.SplitKey(state.Key)
			s.Linef("    %s: %s: %s", results[state.Result].terse, stateName(id, function), Safe(state.Message()))
		}
	}
}
