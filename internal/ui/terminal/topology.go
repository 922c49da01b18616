package terminal

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"jobledger/internal/api"
	"jobledger/internal/result"
	"jobledger/projections/job"
)

// Overview prints the topology and its health. With Auto, each part gets its
// share of a screen, and what is wrong comes first.
func (s *Screen) Overview(o api.Overview, detail Detail) {
	var units []api.Unit
	for _, service := range o.Services {
		units = append(units, service.Units...)
	}
	declared := len(slices.DeleteFunc(slices.Clone(o.Machines), func(m api.Machine) bool { return !m.Declared }))
	s.Linef("Revision %d: %s, %s, %s", o.Revision, count(len(o.Services), "service"), count(len(units), "unit"), count(declared, "declared machine"))
	for _, what := range o.Damage {
		s.Linef("Damage: %s", Safe(what))
	}
	failing := slices.DeleteFunc(slices.Clone(o.Services), func(service api.Service) bool { return service.Dependents == nil })

	all := []int{len(o.Services), len(failing), len(units), len(o.Machines)}
	room := shares(cmp.Or(s.height, 50)-16, all)
	if detail == Full {
		room = all
	}
	s.services(worst(o.Services, room[0], func(service api.Service) int { return 2*rank(service.Verdict) - min(len(service.AffectedBy), 1) }))
	for i, service := range failing[:room[1]] {
		if i == 0 {
			s.Linef("")
		}
		start := fmt.Sprintf("%s is %s, and these depend on it: ", Safe(service.Name), service.Verdict)
		names := s.names(service.Dependents, len(start))
		if detail == Full {
			names = Safe(strings.Join(service.Dependents, ", "))
		}
		s.Linef("%s%s", start, names)
	}
	s.units(worst(units, room[2], func(u api.Unit) int { return rank(u.Verdict) }))
	s.machines(worst(o.Machines, room[3], func(m api.Machine) int {
		if !api.Failing(m.Verdict) && (!m.Declared || m.LastSeen == nil) {
			return 2*rank(job.Missing) + 1
		}
		return 2 * rank(m.Verdict)
	}))
	if room[3] < len(o.Machines) {
		s.machineTotals(o.Machines)
	}
	if !slices.Equal(room, all) {
		s.Linef("Shown, worst first: %d of the services, %d of the units, %d of the machines; --full lists all.", room[0], room[2], room[3])
	}
}

// shares divides lines among parts, and gives none more than it wants.
func shares(lines int, wants []int) []int {
	got := make([]int, len(wants))
	for lines = max(lines, 2*len(wants)); lines > 0 && !slices.Equal(got, wants); {
		for i := range got {
			if got[i] < wants[i] && lines > 0 {
				got[i]++
				lines--
			}
		}
	}
	return got
}

// rank is lower for a worse verdict. Having none comes last.
func rank(v job.Verdict) int {
	if v == "" {
		return len(result.WorstFirst)
	}
	return v.Rank()
}

// WorstFirst orders verdicts by their [rank].
func WorstFirst(a, b job.Verdict) int { return rank(a) - rank(b) }

// worst returns all items in their order if there is room, and else the worst.
func worst[T any](items []T, room int, rank func(T) int) []T {
	if len(items) <= room {
		return items
	}
	return slices.SortedStableFunc(slices.Values(items), func(a, b T) int { return rank(a) - rank(b) })[:room]
}

// section prints a table after an empty line, unless it has no rows.
func (s *Screen) section(columns []column, rows [][]string) {
	if len(rows) > 0 {
		s.Linef("")
		s.table(columns, rows)
	}
}

func (s *Screen) services(services []api.Service) {
	var rows [][]string
	for _, service := range services {
		rows = append(rows, []string{service.Name, string(service.Verdict), unitCounts(service.Units), strings.Join(service.DependsOn, ", ")})
	}
	s.section([]column{{title: "SERVICE", least: 20}, {title: "VERDICT", verdicts: true}, {title: "UNITS", least: 20}, {title: "DEPENDS ON", least: 12}}, rows)
}

// unitCounts returns "1 failed, 2 ok".
func unitCounts(units []api.Unit) string {
	counts := map[job.Verdict]int{}
	for _, u := range units {
		counts[u.Verdict]++
	}
	var parts []string
	for _, verdict := range slices.SortedFunc(maps.Keys(counts), WorstFirst) {
		parts = append(parts, fmt.Sprint(counts[verdict], " ", cmp.Or(verdict, "without jobs")))
	}
	return cmp.Or(strings.Join(parts, ", "), "none")
}

func (s *Screen) units(units []api.Unit) {
	var rows [][]string
	for _, u := range units {
		where := cmp.Or(u.Machine, "unassigned")
		if u.Principal != "" {
			where += " (in " + u.Principal + ")"
		}
		rows = append(rows, []string{u.Name, where, string(u.Verdict), u.JID, u.Reason})
	}
	s.section([]column{
		{title: "UNIT", least: 20}, {title: "MACHINE", least: 20}, {title: "VERDICT", verdicts: true}, {title: "JID", spare: 1}, {title: "REASON", least: 16, spare: 2},
	}, rows)
}

func (s *Screen) machines(machines []api.Machine) {
	var rows [][]string
	for _, m := range machines {
		var marks []string
		if !m.Declared {
			marks = append(marks, "undeclared")
		}
		if m.LastSeen == nil {
			marks = append(marks, "never seen")
		}
		rows = append(rows, []string{m.ID, strings.Join(marks, ", "), string(m.Verdict), fmt.Sprint(len(m.Units)), AnswersThrough(m), s.seen(m.LastSeen)})
	}
	s.section([]column{
		{title: "MACHINE", least: 20}, {title: "NOTE"}, {title: "VERDICT", verdicts: true}, {title: "UNITS", spare: 2},
		{title: "ANSWERS THROUGH", least: 15}, {title: "LAST SEEN", spare: 1},
	}, rows)
}

// AnswersThrough says how a machine answers, in text that is not yet safe.
func AnswersThrough(m api.Machine) string {
	if m.Syndic == "" {
		return m.Master
	} else if m.Master == "" || m.Master == m.Syndic {
		return "syndic " + m.Syndic
	}
	return "syndic " + m.Syndic + ", " + m.Master
}

// machineTotals counts the machines that are marked, since not all are listed.
func (s *Screen) machineTotals(machines []api.Machine) {
	var undeclared, unseen int
	for _, m := range machines {
		if !m.Declared {
			undeclared++
		}
		if m.LastSeen == nil {
			unseen++
		}
	}
	s.Linef("\n%s: %d undeclared, %d never seen", count(len(machines), "machine"), undeclared, unseen)
}
