package terminal

import (
	"slices"
	"strings"

	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/result"
)

// tasks prints a host's part in one of Ansible's runs. Unless the detail is full, it leaves
// out the tasks that were skipped or had nothing to do.
func (s *Screen) tasks(run result.Run, detail Detail) {
	const indent = "            "
	var play string
	for _, task := range run {
		if !task.Notable() && detail != Full {
			continue
		}
		if task.Task.Play != play {
			play = task.Task.Play
			s.Linef("  Play %s", Safe(play))
		}
		word := task.Status()
		s.Linef("    %s%s%s", s.paint(word, word), strings.Repeat(" ", max(8-len(word), 1)), stateName(task.ID, task.Function))
		facts := []string{task.Place(), Millis(task.Millis)}
		if task.Name != task.ID {
			facts = append([]string{result.Gist(task.Name)}, facts...)
		}
		s.block(indent, strings.Join(slices.DeleteFunc(facts, func(fact string) bool { return fact == "" }), ", "))
		s.block(indent, detail.text(strings.TrimSpace(task.Comment)))
		if msgpack.Len(task.Changes) > 0 {
			s.nested(indent, detail.inside(task.Changes))
		}
	}
}
