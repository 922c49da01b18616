package terminal

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"jobledger/internal/api"
	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/result"
)

// StateChanges prints what states have changed, each with its diff.
func (s *Screen) StateChanges(changes []api.StateChange) {
	if s.csv {
		s.table(titled("TIME", "MINION", "JID", "USER", "STATE", "FUNCTION", "NAME", "SLS", "VERDICT", "INTENT", "REVISION", "CHANGES"), api.List(changes, func(c api.StateChange) []string {
			return []string{s.clock(c.Time), c.Minion, c.JID, Author(c), c.State, c.Function, c.Name, c.SLS, string(c.Verdict), c.Intent, RevisionText(c.Revision), c.Changes.String()}
		}))
		return
	}
	for i, c := range changes {
		if i > 0 {
			s.Linef("")
		}
		s.Linef("%s  %s  %s", s.clock(c.Time), Safe(c.Minion), s.paint(string(c.Verdict), Safe(c.Name)))
		failed := map[result.Verdict]string{result.Failed: ", which failed"}[c.Verdict]
		s.Linef("    %s%s%s, job %s%s", stateName(c.State, c.Function), Safe(unlessEmpty(" in %s", c.SLS)), failed, Safe(c.JID), Safe(unlessEmpty(" by %s", Author(c))))
		if c.Revision != nil {
			s.Linef("    %s", Safe(unlessEmpty("%s, ", c.Intent)+"at revision "+c.Revision.String()))
		}
		diff, rest := (&result.StateResult{Changes: Abridged(c.Changes, shownText)}).Diff()
		for _, part := range []msgpack.Value{diff, rest} {
			if msgpack.Len(part) > 0 {
				s.nested("      ", part)
			}
		}
	}
}

func titled(titles ...string) []column {
	return api.List(titles, func(title string) column { return column{title: title} })
}

// Author returns who made a change. It is not yet safe.
func Author(c api.StateChange) string { return cmp.Or(unlessEmpty("schedule %s", c.Schedule), c.User) }

// RevisionText returns a revision for people, or nothing. It is not yet safe.
func RevisionText(r *result.Revision) string {
	if r == nil {
		return ""
	}
	return r.String()
}

// Blame says between which revisions something broke, or nothing if that is not known. It is not yet safe.
func Blame(firstFailed, lastPassed *api.Run) string {
	switch {
	case firstFailed == nil || firstFailed.Revision == nil:
		return ""
	case lastPassed == nil || lastPassed.Revision == nil:
		return "first failed at revision " + firstFailed.Revision.String()
	case *lastPassed.Revision == *firstFailed.Revision:
		return "first failed at revision " + firstFailed.Revision.String() + ", last passed at the same"
	}
	return fmt.Sprintf("first failed at revision %s, last passed at %s", firstFailed.Revision.Beside(*lastPassed.Revision), lastPassed.Revision.Beside(*firstFailed.Revision))
}

// Millis returns a duration for people, or nothing for 0.
func Millis(ms float64) string {
	switch {
	case ms == 0:
		return ""
	case ms < 10 && ms != float64(int(ms)):
		return fmt.Sprintf("%.1f ms", ms)
	case ms < 1000:
		return fmt.Sprintf("%.0f ms", ms)
	case ms < 120_000:
		return fmt.Sprintf("%.1f s", ms/1000)
	}
	return fmt.Sprintf("%.0f min", ms/60_000)
}

func (s *Screen) millis(ms float64) string {
	if s.csv && ms != 0 {
		return fmt.Sprint(ms)
	}
	return Millis(ms)
}

// Movement says how a state's duration has moved, or nothing if it has no past.
func Movement(state api.FleetState) string {
	switch ratio := state.Millis / state.Earlier; {
	case state.Earlier == 0:
		return ""
	case state.New:
		return "newly slow"
	case ratio >= 2:
		return fmt.Sprintf("%.1f× as long", ratio)
	case state.Slowed > 0:
		return "slowed on " + count(state.Slowed, "minion")
	case ratio > 1.2 || ratio < 0.8:
		return fmt.Sprintf("%+.0f%%", 100*(ratio-1))
	}
	return "steady"
}

// States prints a table of states, with their durations if slow is set.
func (s *Screen) States(all []api.FleetState, slow bool) {
	columns := []column{{title: "STATE", least: 20}, {title: "FUNCTION", spare: 2}, {title: "SLS", least: 8, spare: 1}, {title: "MINIONS"}}
	if !slow || s.csv {
		columns = append(columns, titled("FAILING", "DRIFTED", "FLAPPING")...)
	}
	if s.csv {
		columns = append(columns, titled("SLOW", "DURATION MS", "LONGEST MS", "EARLIER MS")...)
	} else if slow {
		columns = append(columns, column{title: "SLOW ON", spare: 4}, column{title: "MEDIAN"}, column{title: "LONGEST", spare: 3}, column{title: "EARLIER"}, column{title: "MOVED", spare: 5})
	}
	n := func(count int) string { return map[bool]string{true: fmt.Sprint(count)}[count > 0 || s.csv] }
	s.table(columns, api.List(all, func(state api.FleetState) []string {
		row := []string{state.State, state.Function, state.SLS, n(state.Total)}
		if !slow || s.csv {
			row = append(row, n(state.Failing), n(state.Drifted), n(state.Flapping))
		}
		return append(row, n(state.Slow), s.millis(state.Millis), s.millis(state.Longest), map[bool]string{true: "≤ "}[state.New && !s.csv]+s.millis(state.Earlier), Movement(state))[:len(columns)]
	}))
}

// signs stand for verdicts in a state's history.
var signs = map[result.Verdict]string{result.OK: ".", result.Changed: "c", result.Drifted: "d", result.Failed: "F"}

// State prints one state on each minion.
func (s *Screen) State(all []api.StateInstance) {
	var names []api.StateName
	for _, in := range all {
		if !slices.Contains(names, in.StateName) {
			names = append(names, in.StateName)
		}
	}
	if s.csv {
		s.table(titled("MINION", "STATE", "FUNCTION", "SLS", "VERDICT", "FLAPPING", "SINCE", "JID", "REVISION", "HISTORY", "MESSAGE"), api.List(all, func(in api.StateInstance) []string {
			since := cmp.Or(in.Since, &api.Run{})
			history := api.List(in.History, func(r api.StateRun) string { return string(r.Verdict) })
			return []string{in.Minion, in.State, in.Function, in.SLS, string(in.Verdict), fmt.Sprint(in.Flapping), s.clock(since.Time), since.JID, RevisionText(since.Revision), strings.Join(history, " "), in.Message}
		}))
		return
	}
	for _, name := range names {
		own := slices.DeleteFunc(slices.Clone(all), func(in api.StateInstance) bool { return in.StateName != name })
		s.Linef("%s%s", stateName(name.State, name.Function), Safe(unlessEmpty(" in %s", name.SLS)))
		s.table([]column{
			{title: "MINION", least: 24}, {title: "VERDICT", verdicts: true}, {title: "SINCE", spare: 2}, {title: "JID", spare: 1}, {title: "HISTORY"}, {title: "MESSAGE", least: 12, spare: 3},
		}, api.List(own, s.instanceRow))
		s.Linef("")
	}
	s.Linef("A history has the latest run on its right: . ok, c changed, d drifted, F failed.")
}

func (s *Screen) instanceRow(in api.StateInstance) []string {
	since, verdict, history := cmp.Or(in.Since, &api.Run{}), string(in.Verdict), ""
	if in.Flapping {
		verdict += " (flapping)"
	}
	for _, run := range in.History {
		history = signs[run.Verdict] + history
	}
	return []string{in.Minion, verdict, map[bool]string{true: "before "}[in.Longer] + s.clock(since.Time), since.JID, history, in.Message}
}

// Hits prints some of a search's, and before the first of them a spreadsheet's titles.
func (s *Screen) Hits(hits []api.Hit, first bool) {
	if s.csv {
		s.spreadsheet(map[bool][]column{true: titled("TIME", "JID", "MINION", "FUNCTION", "WHERE", "EXCERPT")}[first], api.List(hits, func(h api.Hit) []string {
			return []string{s.clock(h.Time), h.JID, h.Minion, Inline(h.Fun), h.Place, h.Excerpt}
		}))
		return
	}
	for _, h := range hits {
		s.Linef("%s  %s  %s  %s%s", s.clock(h.Time), Safe(h.JID), Safe(cmp.Or(h.Minion, "-")), Safe(Inline(h.Fun)), Safe(unlessEmpty(", in %s", h.Place)))
		s.Linef("    %s", Safe(h.Excerpt))
	}
}

// Differences prints a table of what differs between two jobs.
func (s *Screen) Differences(all []api.StateDifference) {
	if s.csv {
		s.table(titled("MINION", "CHANGE", "STATE", "FUNCTION", "NAME", "SLS", "BEFORE", "AFTER", "BEFORE MS", "AFTER MS", "MESSAGE"), api.List(all, func(d api.StateDifference) []string {
			before, after := cmp.Or(d.Before, &api.Ending{}), cmp.Or(d.After, &api.Ending{})
			return []string{d.Minion, d.Change, d.State, d.Function, d.Name, d.SLS, string(before.Verdict), string(after.Verdict), s.millis(before.Millis), s.millis(after.Millis), WhyDifferent(d)}
		}))
		return
	}
	s.table([]column{
		{title: "MINION", least: 16}, {title: "CHANGE"}, {title: "STATE", least: 16}, {title: "BEFORE", verdicts: true, spare: 1}, {title: "AFTER", verdicts: true, spare: 2}, {title: "MESSAGE", least: 12, spare: 3},
	}, api.List(all, func(d api.StateDifference) []string {
		state := stateName(d.State, d.Function)
		if d.Name != d.State {
			state += " " + d.Name
		}
		return []string{d.Minion, d.Change, state, EndingText(d, d.Before), EndingText(d, d.After), WhyDifferent(d)}
	}))
}

// EndingText returns one side of a difference: its verdict, and its duration if that is what differs.
func EndingText(d api.StateDifference, e *api.Ending) string {
	if e == nil {
		return ""
	} else if d.Change == api.Slowed {
		return string(e.Verdict) + " in " + Millis(e.Millis)
	}
	return string(e.Verdict)
}

// WhyDifferent returns the later message of a difference, or else the earlier. It is not yet safe.
func WhyDifferent(d api.StateDifference) string {
	before, after := cmp.Or(d.Before, &api.Ending{}), cmp.Or(d.After, &api.Ending{})
	if d.Change == api.Differs && before.Message == after.Message {
		return "it returned something else"
	}
	return cmp.Or(after.Message, unlessEmpty("was: %s", before.Message))
}

// Targets prints a table of ids.
func (s *Screen) Targets(ids []string) {
	s.table(titled("MINION"), api.List(ids, func(id string) []string { return []string{id} }))
}

// ListTarget returns ids as salt -L takes them, which splits at commas and at spaces.
func ListTarget(ids []string) (string, error) {
	for _, id := range ids {
		if strings.ContainsAny(id, ", ") || Safe(id) != id {
			return "", api.Errorf(api.Invalid, "salt -L would take the id %q for another: use --json", id)
		}
	}
	return strings.Join(ids, ","), nil
}
