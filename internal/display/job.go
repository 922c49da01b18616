package display

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"jobledger/internal/api"
	"jobledger/projections/job"
)

// Jobs prints a table of jobs.
func (s *Screen) Jobs(jobs []api.Summary) {
	rows := make([][]string, len(jobs))
	for i, j := range jobs {
		rows[i] = []string{j.JID, clock(j.Time), string(j.Status), returned(j), j.User, inline(j.Target), command(j)}
	}
	s.table([]column{
		{title: "JID"}, {title: "TIME"}, {title: "STATUS", verdicts: true}, {title: "RETURNED"},
		{title: "USER", least: 4}, {title: "TARGET", least: 6}, {title: "FUNCTION", least: 12},
	}, rows)
}

func command(j api.Summary) string { return strings.TrimSpace(inline(j.Fun) + " " + j.Brief) }

func returned(j api.Summary) string {
	total := 0
	for _, n := range j.Counts {
		total += n
	}
	return fmt.Sprintf("%d/%d", total-j.Counts[job.Pending], total)
}

// Job prints a job and what each minion returned.
func (s *Screen) Job(j api.Job) {
	field := func(name, value string) { s.Linef("%-9s %s", name, cmp.Or(Safe(value), "-")) }
	field("Job", j.JID)
	field("Function", command(j.Summary))
	field("Target", inline(j.Target))
	field("User", j.User)
	field("Time", clock(j.Time))
	s.Linef("%-9s %s, %s returned", "Status", s.paint(string(j.Status), string(j.Status)), returned(j.Summary))
	if j.Conflict {
		field("Conflict", "this JID was also published with another call: see ledger replay --jid")
	}
	for _, id := range slices.Sorted(maps.Keys(j.Minions)) {
		m := j.Minions[id]
		s.Linef("\n%s: %s%s", Safe(id), s.paint(string(m.Verdict), string(m.Verdict)), remarks(m))
		if m.Seq != 0 && !slices.Contains(m.Redacted, "return") {
			s.nested("    ", m.Value)
		}
		for _, other := range m.Conflicts {
			s.Linef("  a different return came at %s:", clock(other.Time))
			s.nested("    ", other.Value)
		}
	}
}

func remarks(m api.Minion) string {
	var all []string
	for remark, applies := range map[string]bool{
		"unexpected": m.Unexpected, "conflict": m.Conflict, "direct, unredacted": m.Direct,
		"result not kept": slices.Contains(m.Redacted, "return"),
	} {
		if applies {
			all = append(all, remark)
		}
	}
	if slices.Sort(all); m.Reason != "" {
		all = slices.Insert(all, 0, Safe(m.Reason))
	}
	if len(all) == 0 {
		return ""
	}
	return " (" + strings.Join(all, "; ") + ")"
}
