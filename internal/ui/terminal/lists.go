package terminal

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"jobledger/internal/api"
	"jobledger/ledger"
)

// Jobs prints a table of jobs.
func (s *Screen) Jobs(jobs []api.Summary) {
	rows := make([][]string, len(jobs))
	for i, j := range jobs {
		// A spreadsheet would take "2/3" for a date.
		format := map[bool]string{false: "%d/%d", true: "%d of %d"}[s.csv]
		returned, total := j.Progress()
		rows[i] = []string{j.JID, s.clock(j.Time), string(j.Status), fmt.Sprintf(format, returned, total), j.User, Inline(j.Target), command(j.Fun, j.Brief), j.Schedule}
	}
	columns := []column{
		{title: "JID"}, {title: "TIME", spare: 1}, {title: "STATUS", verdicts: true}, {title: "RETURNED", spare: 2},
		{title: "USER", least: 6, spare: 3}, {title: "TARGET", least: 8, spare: 4}, {title: "FUNCTION", least: 12}, {title: "SCHEDULE", least: 8},
	}
	if !s.csv && !slices.ContainsFunc(jobs, func(j api.Summary) bool { return j.Schedule != "" }) {
		columns = columns[:len(columns)-1]
		rows = api.List(rows, func(row []string) []string { return row[:len(columns)] })
	}
	s.table(columns, rows)
}

func command(fun ledger.Value, brief string) string {
	return strings.TrimSpace(Inline(fun) + " " + brief)
}

// Minions prints a table of minions.
func (s *Screen) Minions(minions []api.Standing) {
	rows := make([][]string, len(minions))
	for i, m := range minions {
		run := cmp.Or(m.LastRun, &api.Run{})
		rows[i] = []string{m.ID, s.seen(m.LastSeen), standingVerdict(m), s.clock(run.Time), run.JID, m.Reason}
		if s.csv { // a program reads one word in a cell
			rows[i][2] = string(m.Verdict)
			rows[i] = append(rows[i], m.Remark())
		}
	}
	columns := []column{
		{title: "MINION", least: 24}, {title: "LAST SEEN", spare: 4}, {title: "VERDICT", verdicts: true},
		{title: "LAST STATE RUN", spare: 2}, {title: "JID", spare: 1}, {title: "REASON", least: 16, spare: 3},
	}
	if s.csv {
		columns = append(columns, column{title: "REMARK"})
	}
	s.table(columns, rows)
}

func standingVerdict(m api.Standing) string {
	return strings.TrimSpace(string(m.Verdict) + unlessEmpty(" (%s)", m.Remark()))
}

func (s *Screen) seen(last *api.Time) string {
	if last == nil {
		return "never"
	}
	return s.clock(*last)
}

// Causes prints failures, each with the minions that have it.
func (s *Screen) Causes(causes []api.Cause) {
	if s.csv {
		var rows [][]string
		for _, c := range causes {
			for _, id := range c.Minions {
				rows = append(rows, []string{c.State, c.Function, c.Message, id, s.clock(c.Since), Blame(c.FirstFailed, c.LastPassed)})
			}
		}
		s.table(titled("STATE", "FUNCTION", "MESSAGE", "MINION", "SINCE", "BLAME"), rows)
		return
	}
	for i, c := range causes {
		if i > 0 {
			s.Linef("")
		}
		s.Linef("%s: %s, since %s", count(len(c.Minions), "minion"), s.paint("failed", stateName(c.State, c.Function)), s.clock(c.Since))
		s.Linef("    %s", Safe(c.Message))
		if blame := Blame(c.FirstFailed, c.LastPassed); blame != "" {
			s.Linef("    %s", Safe(blame))
		}
		s.Linef("    %s", s.names(c.Minions, 4))
	}
}

func stateName(id, function string) string {
	if id == "" {
		return "the run as a whole"
	}
	return Safe(id + " (" + function + ")")
}

// names returns as many ids as fit on a line, and how many more there are.
func (s *Screen) names(ids []string, used int) string {
	room, line := min(cmp.Or(s.width, 100), 100)-used, Safe(ids[0])
	if all := strings.Join(ids, ", "); len(all) <= room {
		return Safe(all)
	}
	for i, id := range ids[1:] {
		if more := fmt.Sprintf(" and %d more", len(ids)-1-i); len(line)+len(Safe(id))+2+len(more) > room {
			return line + more
		}
		line += ", " + Safe(id)
	}
	return line
}

// Minion prints how a minion stands, what fails on it, and its jobs.
func (s *Screen) Minion(m api.Diagnosis, history []api.Part) {
	if !s.csv {
		s.Linef("%-15s %s", "Minion", Safe(m.ID))
		s.Linef("%-15s %s", "Last seen", s.seen(m.LastSeen))
		s.Linef("%-15s %s", "Last state run", s.run(m.LastRun, "none"))
		if m.Verdict != "" {
			s.Linef("%-15s %s: %s", "Verdict", s.paint(string(m.Verdict), standingVerdict(m.Standing)), Safe(m.Reason))
		}
		if m.Retired != "" {
			s.Linef("%-15s %s", "Retired", s.clock(m.Retired))
		}
		for _, f := range m.Failing {
			s.finding("Failing", "failed", m.ID, f.StateFinding)
			s.Linef("    last passed   %s", s.run(f.LastPassed, "never"))
			s.Linef("    first failed  %s", s.run(f.FirstFailed, ""))
			if f.FirstFailed == nil || f.Run.JID != f.FirstFailed.JID {
				s.Linef("    last failed   %s", s.run(f.Run, ""))
			}
		}
		for _, f := range m.Drifted {
			s.finding("Drifted", "drifted", m.ID, f)
			s.Linef("    last tested   %s", s.run(f.Run, ""))
		}
		if len(history) == 0 {
			return
		}
		s.Linef("")
	}
	rows := make([][]string, len(history))
	for i, p := range history {
		verdict := string(p.Verdict)
		if p.Late {
			verdict += " (late)"
		}
		rows[i] = []string{p.JID, s.clock(p.Time), verdict, p.User, command(p.Fun, p.Brief), p.Reason}
	}
	s.table([]column{
		{title: "JID"}, {title: "TIME", spare: 2}, {title: "VERDICT", verdicts: true}, {title: "USER", least: 4, spare: 1},
		{title: "FUNCTION", least: 12}, {title: "REASON", least: 12, spare: 3},
	}, rows)
}

func (s *Screen) finding(label, verdict, minion string, f api.StateFinding) {
	name := stateName(f.State, f.Function)
	if f.State == "" {
		name += Safe(unlessEmpty(" (%s)", f.Name))
	}
	s.Linef("\n%s: %s%s", label, s.paint(verdict, name), Safe(unlessEmpty(", a task of %s", f.Playbook)))
	s.Linef("    %s", Safe(strings.ReplaceAll(f.Message, "<minion>", minion)))
}

func (s *Screen) run(r *api.Run, none string) string {
	if r == nil {
		return none
	}
	return s.clock(r.Time) + ", job " + Safe(r.JID+unlessEmpty(", revision %s", RevisionText(r.Revision)))
}
