package states

import (
	"slices"

	"jobledger/internal/result"
	"jobledger/projections"
)

// A fleetStates says how each state stands on some minions. Making it reads two small rows for each of them.
type fleetStates struct {
	*reader
	states map[result.StateName]*fleetState
	// slots has the states of each roster, and peers the minions that have the same rosters.
	slots map[string][]*fleetState
	peers map[string]*[]string
}

type fleetState struct {
	result.StateName
	// groups are the minions that have the state. Each is in one.
	groups                     []*[]string
	failing, drifted, flapping []string
	slow                       []timed

	// minion is the one for which events counts the recent runs in which the state changed or failed.
	minion string
	events int
}

// timed is how long a state took in the latest run of a minion that had it.
type timed struct {
	minion, at string
	millis     int
}

func readStates(rows *projections.Rows, include func(minion string) bool) *fleetStates {
	s := &fleetStates{newReader(rows), map[result.StateName]*fleetState{}, map[string][]*fleetState{}, map[string]*[]string{}}
	wanted := func(minion string) bool { return rows.Sees(minion) && include(minion) }
	for minion, m := range projections.Across(rows, rows.Candidates(standings, "", wanted), readLately) {
		s.addFindings(minion, m.findings, s.addStates(minion, m.window))
		s.addFlapping(minion, m.window)
		s.addTimings(minion, m.window)
	}
	return s
}

// lately is what a minion adds to the fleet's states.
type lately struct {
	findings findingsRow
	window   window
}

func readLately(rows *projections.Rows) projections.Reader[lately] {
	return func(minion string) (lately, bool) {
		standing := rowAt[standingRow](rows, standings+minion)
		return lately{findingsOf(rows, minion, standing), rowAt[window](rows, windows+minion)}, standing.Last != ""
	}
}

func (s *fleetStates) state(name result.StateName) *fleetState {
	if s.states[name] == nil {
		s.states[name] = &fleetState{StateName: name}
	}
	return s.states[name]
}

func (s *fleetStates) statesOf(r recent) []*fleetState {
	return remember(s.slots, r.Roster, func() (states []*fleetState) {
		for _, name := range s.roster(r.Roster) {
			states = append(states, s.state(name))
		}
		return states
	})
}

// current returns the runs that tell which states a minion has: in each lane, those from its last whole one on.
func (w window) current() (current window) {
	var told []string
	for _, r := range w {
		if slices.Contains(told, r.Playbook) {
			continue
		}
		current = append(current, r)
		if r.Whole && !r.Test {
			told = append(told, r.Playbook)
		}
	}
	return current
}

// addStates files a minion under the states that it has, and returns the group that it is in.
func (s *fleetStates) addStates(minion string, w window) *[]string {
	var distinct window
	var key string
	for _, r := range w.current() {
		if !slices.ContainsFunc(distinct, func(other recent) bool { return other.Roster == r.Roster }) {
			distinct, key = append(distinct, r), key+r.Roster
		}
	}
	group := s.peers[key]
	if group == nil {
		group = new([]string)
		s.peers[key] = group
		for _, r := range distinct {
			for _, state := range s.statesOf(r) {
				if n := len(state.groups); n == 0 || state.groups[n-1] != group {
					state.groups = append(state.groups, group)
				}
			}
		}
	}
	*group = append(*group, minion)
	return group
}

// once adds a minion to a list that is made minion by minion.
func once(list []string, minion string) []string {
	if n := len(list); n > 0 && list[n-1] == minion {
		return list
	}
	return append(list, minion)
}

func (s *fleetStates) addFindings(minion string, all findingsRow, group *[]string) {
	for i, f := range slices.Concat(all.Failing, all.Drifted) {
		if f.State == "" {
			continue
		}
		state := s.state(f.StateName())
		// A finding can outlast the run that made it in the window.
		if known := slices.Contains(state.failing[max(len(state.failing)-1, 0):], minion) || slices.Contains(state.drifted[max(len(state.drifted)-1, 0):], minion); !known && !slices.Contains(state.groups, group) {
			state.groups = append(state.groups, &[]string{minion})
		}
		if i < len(all.Failing) {
			state.failing = once(state.failing, minion)
		} else {
			state.drifted = once(state.drifted, minion)
		}
	}
}

func (s *fleetStates) addFlapping(minion string, w window) {
	for _, r := range w {
		for _, slot := range slices.Concat(r.Changed, r.Failed) {
			state := s.statesOf(r)[slot]
			if state.minion != minion {
				state.minion, state.events = minion, 0
			}
			// It takes two failures or three changes to flap, and few states have them.
			state.events++
			if state.events == 2 && flaps(s.verdicts(w, state, r.Call)) && s.has(w.current(), state) {
				state.flapping = append(state.flapping, minion)
			}
		}
	}
}

func (s *fleetStates) has(w window, state *fleetState) bool {
	return slices.ContainsFunc(w, func(r recent) bool { return slices.Contains(s.statesOf(r), state) })
}

// verdicts returns those of a state in its recent real runs, as [reader.verdict] would.
func (s *fleetStates) verdicts(w window, state *fleetState, call string) (all []result.Verdict) {
	for _, r := range w {
		switch slot := slices.Index(s.statesOf(r), state); {
		case r.Test || len(all) == recentRuns || slot < 0 && (!r.Quiet || r.Call != call):
		case slices.Contains(r.Failed, slot):
			all = append(all, result.Failed)
		case slices.Contains(r.Changed, slot):
			all = append(all, result.Changed)
		default:
			all = append(all, result.OK)
		}
	}
	return all
}

func (s *fleetStates) addTimings(minion string, w window) {
	var newer window
	for _, r := range w.current() {
		if r.Test {
			continue
		}
		for _, t := range r.Slow {
			if state := s.statesOf(r)[t.Slot]; !s.has(newer, state) {
				state.slow = append(state.slow, timed{minion, r.position(), t.Millis})
			}
		}
		newer = append(newer, r)
	}
}

func (state *fleetState) minions() (all []string) {
	for _, group := range state.groups {
		all = append(all, *group...)
	}
	slices.Sort(all)
	return all
}
