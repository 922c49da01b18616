package terminal

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"jobledger/internal/api"
	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/fleet/plan"
	"jobledger/ledger"
)

// Plan prints a plan's order and placement, and what it would change.
func (s *Screen) Plan(plan *plan.Plan, applied api.Applied) {
	var rows [][]string
	for i, service := range plan.Services {
		nodes := "nowhere"
		if len(service.Instances) > 0 {
			ids := make([]string, len(service.Instances))
			for i, instance := range service.Instances {
				ids[i] = instance.Node.ID
			}
			nodes = s.names(ids, 40)
		}
		rows = append(rows, []string{fmt.Sprint(i + 1), service.ID, strings.Join(service.Needs(), ", "), nodes})
	}
	if rows != nil {
		s.table([]column{{title: "ORDER"}, {title: "SERVICE", least: 20}, {title: "AFTER", least: 12}, {title: "RUNS ON", least: 24}}, rows)
		s.Linef("")
	}
	if len(applied.Steps) == 0 {
		s.Linef("No changes to revision %d.", applied.Revision)
	} else {
		s.Linef("Changes to revision %d:", applied.Revision)
	}
	s.difference(applied.Difference)
}

// Applied prints what a fleet file has changed.
func (s *Screen) Applied(applied api.Applied) {
	s.recorded(applied.Changed, applied.Revision)
	s.difference(applied.Difference)
}

func (s *Screen) recorded(changed bool, revision uint64) {
	if changed {
		s.Linef("Recorded revision %d.", revision)
	} else {
		s.Linef("No changes: the topology stays at revision %d.", revision)
	}
}

func (s *Screen) difference(d api.Difference) {
	for _, step := range d.Steps {
		s.step(step)
	}
	if len(d.Steps) > 10 {
		totals := map[string]int{}
		for _, step := range d.Steps {
			totals[step.Action] += len(step.Names)
		}
		s.Linef("In all: add %d, change %d, remove %d.", totals["add"], totals["change"], totals["remove"])
	}
	if len(d.Kept) > 0 {
		s.Linef("Not in the file, and kept until you give --prune:")
	}
	for _, step := range d.Kept {
		step.Action = "keep"
		s.step(step)
	}
}

func (s *Screen) step(step api.PlanStep) {
	what := count(len(step.Names), strings.TrimSuffix(step.What, "s"))
	if step.Service != "" {
		what += " of " + Safe(step.Service)
	}
	color := map[string]string{"add": "ok", "change": "changed", "remove": "failed"}[step.Action]
	s.Linef("  %s %s: %s", s.paint(color, fmt.Sprintf("%-6s", step.Action)), what, s.names(step.Names, len(what)+11))
}

// Changed prints the results that a change's operations have, and what became of it.
func (s *Screen) Changed(ops []ledger.Value, changed api.Changed) {
	for i, result := range changed.Results {
		if name := msgpack.Text(ops[i].Get("op")); len(result) > 0 || strings.HasPrefix(name, "get_") || strings.HasPrefix(name, "find_") {
			s.Linef("%s: %s", Safe(describeOp(ops[i])), result)
		}
	}
	s.recorded(changed.Changed, changed.Revision)
}

// describeOp returns an operation's name, and those of its arguments that are strings.
func describeOp(op ledger.Value) string {
	words := []string{msgpack.Text(op.Get("op"))}
	for _, value := range msgpack.Pairs(op.Get("args")) {
		if msgpack.IsText(value) {
			words = append(words, msgpack.Text(value))
		}
	}
	return strings.Join(words, " ")
}

// Revisions prints a table of changes.
func (s *Screen) Revisions(revisions []api.Revision) {
	rows := make([][]string, len(revisions))
	for i, r := range revisions {
		rows[i] = []string{fmt.Sprint(r.Revision), fmt.Sprint(r.Seq), s.clock(r.Time), r.User, gistOf(r), r.Note}
	}
	s.table([]column{
		{title: "REVISION"}, {title: "SEQ"}, {title: "TIME", spare: 2}, {title: "USER", least: 8}, {title: "CHANGE", least: 24}, {title: "NOTE", least: 10, spare: 1},
	}, rows)
}

// gistOf spells out a few operations, and counts many.
func gistOf(r api.Revision) string {
	if len(r.Ops) <= 3 {
		return strings.Join(api.List(r.Ops, describeOp), "; ")
	}
	var parts []string
	removalsFirst := func(a, b string) int {
		return cmp.Or(strings.Index(b, "remove_")-strings.Index(a, "remove_"), cmp.Compare(a, b))
	}
	for _, name := range slices.SortedFunc(maps.Keys(r.Counts), removalsFirst) {
		parts = append(parts, fmt.Sprint(r.Counts[name], " ", name))
	}
	return strings.Join(parts, ", ")
}

// Revision prints a change with all its operations.
func (s *Screen) Revision(r api.Revision) {
	s.Linef("Revision %d, event %d, by %s at %s", r.Revision, r.Seq, Safe(r.User), s.clock(r.Time))
	if r.Note != "" {
		s.Linef("Note: %s", Safe(r.Note))
	}
	for _, op := range r.Ops {
		s.Linef("  %s", s.fit(Safe(msgpack.Text(op.Get("op")))+" "+op.Get("args").String(), 2))
	}
}

// Imported prints what an import has done that its author may not expect.
func (s *Screen) Imported(before, after ledger.Value) {
	// only returns the keys of one map that the other lacks, or has with a lower number.
	only := func(one, other ledger.Value) (keys []string) {
		numbers := map[string]float64{}
		for key, value := range msgpack.Pairs(other) {
			numbers[msgpack.Text(key)] = msgpack.Number(value)
		}
		for key, value := range msgpack.Pairs(one) {
			if n, ok := numbers[msgpack.Text(key)]; !ok || n < msgpack.Number(value) {
				keys = append(keys, msgpack.Text(key))
			}
		}
		return keys
	}
	say := func(what string, keys []string) {
		if keys != nil {
			s.Linef("  %s: %s", what, s.names(keys, len(what)+4))
		}
	}
	for _, what := range []string{"machines", "services", "relations"} {
		say("removed "+what, only(before.Get(what), after.Get(what)))
	}
	say("new services, which have no options or commands", only(after.Get("services"), before.Get("services")))
	say("names whose units' sequences may be given out again", only(before.Get("unit-sequence"), after.Get("unit-sequence")))
}
