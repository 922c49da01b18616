package states

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"time"

	"jobledger/internal/encoding/input"
	"jobledger/internal/result"
	"jobledger/internal/storage/rows/rowkey"
	"jobledger/projections"
)

// A State is one state across the fleet.
type State struct {
	result.StateName
	// Minions are those on which it is as the query asks, or else all that have it.
	Minions []string
	// These count minions: all that have it, and those on which it is so.
	Total, Failing, Drifted, Flapping, Slow int
	// Duration is the median of its latest runs where it is slow, and Longest the greatest of those.
	// Earlier is the median on the same minions a week before, or in their first runs. Only a
	// query for the slow states has it.
	Duration, Longest, Earlier time.Duration
	// Slowed counts the minions on which it has [result.Slowed] since then.
	Slowed int
	// New is true if it was not slow then on most of them, so that Earlier is only the most that it can have been.
	New bool
}

// A Query selects states, on some minions.
type Query struct {
	// State and Source are globs.
	State, Source string
	// Minions selects the minions that count.
	Minions func(id string) bool
	// Each of these adds the states that are so on any minion. With none, all states are selected.
	Failing, Drifted, Flapping, Slow bool
	// Skip and Limit select a page. A limit of 0 is all.
	Skip, Limit int
}

// List returns the selected states, and whether there are more. The slowest come first if the
// query asks for those, and else the states that are wrong on the most minions.
func List(ctx context.Context, store *projections.Store, q Query) (page []State, more bool, err error) {
	err = store.Read(ctx, View, func(rows *projections.Rows) {
		s := readStates(rows, q.Minions)
		page, more = pageOf(q, q.selected(s))
		earlier := map[timed][]entry{}
		for i := range page {
			state := s.states[page[i].StateName]
			page[i].Minions = q.minionsOf(state)
			if q.Slow {
				s.addEarlier(&page[i], state, earlier)
			}
		}
	})
	return page, more, err
}

func pageOf[T any](q Query, all []T) (page []T, more bool) {
	page = all[min(q.Skip, len(all)):]
	if q.Limit > 0 && len(page) > q.Limit {
		return page[:q.Limit], true
	}
	return page, false
}

func (q Query) selected(s *fleetStates) (all []State) {
	id, source := input.Glob(cmp.Or(q.State, "*")), input.Glob(cmp.Or(q.Source, "*"))
	for _, state := range s.states {
		row := State{StateName: state.StateName, Failing: len(state.failing), Drifted: len(state.drifted), Flapping: len(state.flapping), Slow: len(state.slow)}
		for _, group := range state.groups {
			row.Total += len(*group)
		}
		wanted := q.Failing && row.Failing > 0 || q.Drifted && row.Drifted > 0 || q.Flapping && row.Flapping > 0 || q.Slow && row.Slow > 0
		if row.Total == 0 || q.narrows() && !wanted || !id(row.State) || !source(row.Source) {
			continue
		}
		var millis []int
		for _, t := range state.slow {
			millis = append(millis, t.millis)
		}
		row.Duration, row.Longest = medianAndMost(millis)
		all = append(all, row)
	}
	slices.SortFunc(all, func(a, b State) int {
		if q.Slow && a.Duration != b.Duration {
			return cmp.Compare(b.Duration, a.Duration)
		}
		return cmp.Or(b.Failing-a.Failing, b.Drifted-a.Drifted, b.Flapping-a.Flapping, a.Compare(b.StateName))
	})
	return all
}

func (q Query) narrows() bool { return q.Failing || q.Drifted || q.Flapping || q.Slow }

func (q Query) minionsOf(state *fleetState) (ids []string) {
	if !q.narrows() {
		return state.minions()
	}
	add := func(asked bool, more ...string) {
		if asked {
			ids = append(ids, more...)
		}
	}
	add(q.Failing, state.failing...)
	add(q.Drifted, state.drifted...)
	add(q.Flapping, state.flapping...)
	for _, t := range state.slow {
		add(q.Slow, t.minion)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

func medianAndMost(millis []int) (median, most time.Duration) {
	if len(millis) == 0 {
		return 0, 0
	}
	slices.Sort(millis)
	return time.Duration(millis[len(millis)/2]) * time.Millisecond, time.Duration(millis[len(millis)-1]) * time.Millisecond
}

// addEarlier says how long a state used to take where it is slow, unless it has run only once.
// Where it was not slow then, the least that was stands in, so no movement is overstated.
func (s *fleetStates) addEarlier(row *State, state *fleetState, known map[timed][]entry) {
	var millis []int
	var untimed int
	for _, t := range state.slow {
		run := timed{minion: t.minion, at: t.at}
		if _, ok := known[run]; !ok {
			known[run] = s.baselines(t.minion, t.at)
		}
		for _, e := range known[run] {
			slot, ok := s.roster(e.Roster).slot(state.StateName)
			if !ok || e.Slow == nil {
				continue
			}
			then, timed := e.took(slot)
			if !timed && then < t.millis {
				untimed++
			} else if !timed {
				then = t.millis
			}
			if result.Slowed(float64(then), float64(t.millis)) {
				row.Slowed++
			}
			millis = append(millis, then)
			break
		}
	}
	row.Earlier, _ = medianAndMost(millis)
	row.New = 2*untimed > len(millis)
}

// baselines returns a few runs from a week before a position, and then a few that follow those, without their reports.
func (r *reader) baselines(minion, before string) (found []entry) {
	const few = 5
	then := rowkey.Time(rowkey.ParseTime(before).AddDate(0, 0, -7))
	for _, positions := range []iter.Seq[string]{r.rows.Descend(runsOf(minion), then), r.rows.Ascend(runsOf(minion), then)} {
		left := few
		for at := range positions {
			left--
			if left < 0 || at >= before {
				break
			}
			for _, p := range r.run(minion, at).Parts {
				found = append(found, entry{part: p})
			}
		}
	}
	return found
}
