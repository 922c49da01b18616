package states

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"jobledger/internal/result"
	"jobledger/projections"
)

// An Instance is one state on one minion.
type Instance struct {
	result.StateName
	Minion string
	// Verdict is failed or drifted while the state is, and else that of its latest run. Message says why.
	Verdict  result.Verdict
	Message  string
	Flapping bool
	// Since is the first run of those in a row in which it has failed, drifted or passed. If there are more
	// than are searched, it is only an earlier run, and Longer is true.
	Since  RunRef
	Longer bool
	// History has its latest runs, newest first.
	History []StateRun
}

// A StateRun is how a state did in one run.
type StateRun struct {
	RunRef
	Verdict result.Verdict
	Test    bool
	// Duration is 0 unless it was among the run's slowest.
	Duration time.Duration
}

// Show returns the states with an id on each selected minion, the worst first, and whether
// there are more. Of the query, it goes by the minions and the page.
func Show(ctx context.Context, store *projections.Store, id string, q Query) (page []Instance, more bool, err error) {
	err = store.Read(ctx, View, func(rows *projections.Rows) {
		s := readStates(rows, q.Minions)
		page, more = pageOf(q, s.instances(id))
		for i := 0; i < len(page) && ctx.Err() == nil; i++ {
			s.follow(&page[i])
		}
	})
	return page, more, cmp.Or(err, ctx.Err())
}

func (s *fleetStates) instances(id string) (all []Instance) {
	for name, state := range s.states {
		if name.State != id {
			continue
		}
		for _, minion := range state.minions() {
			among := func(minions []string) bool { _, found := slices.BinarySearch(minions, minion); return found }
			in := Instance{StateName: name, Minion: minion, Verdict: result.OK, Flapping: among(state.flapping)}
			if among(state.failing) {
				in.Verdict = result.Failed
			} else if among(state.drifted) {
				in.Verdict = result.Drifted
			}
			all = append(all, in)
		}
	}
	steady := map[bool]int{false: 1}
	slices.SortFunc(all, func(a, b Instance) int {
		return cmp.Or(a.Verdict.Rank()-b.Verdict.Rank(), steady[a.Flapping]-steady[b.Flapping], strings.Compare(a.Minion, b.Minion), a.Compare(b.StateName))
	})
	return all
}

// searched is how many of a minion's runs are read to find since when a state has passed.
const searched = 500

// follow fills in what a minion's runs tell of a state. Of a task that several playbooks have, it
// follows the playbook in which that is wrong, or else the latest.
func (s *fleetStates) follow(in *Instance) {
	r, l := s.reader, lane{minion: in.Minion}
	w := rowAt[window](r.rows, windows+in.Minion)
	if i := slices.IndexFunc(w, func(run recent) bool { return slices.Contains(s.statesOf(run), s.states[in.StateName]) }); i >= 0 {
		l.playbook = w[i].Playbook
	}
	standing := rowAt[standingRow](r.rows, standings+in.Minion)
	all := findingsOf(r.rows, in.Minion, standing)
	var call string
	for _, f := range slices.Concat(all.Failing, all.Drifted) {
		if f.StateName() == in.StateName {
			in.Message, call, l.playbook = f.Message, f.Call, f.Playbook
			break
		}
	}
	var since entry
	left, ended := searched, false
	for e := range r.history(l, "") {
		left--
		if ended && (len(in.History) == recentRuns || left < 0) {
			break
		} else if left < 0 && in.Verdict != result.Failed {
			in.Longer = true
			break
		}
		v := r.verdict(e, in.StateName, call)
		if v == "" {
			continue
		}
		call = cmp.Or(call, e.report.Call)
		if len(in.History) < recentRuns {
			in.History = append(in.History, r.stateRun(e, in.StateName, v))
		}
		if same := v == in.Verdict || v == result.Changed && in.Verdict == result.OK; same && !ended {
			since = e
		} else if since.at != "" && (!e.report.Test || in.Verdict != result.Failed) { // a test ends no failure
			ended = true
		}
	}
	in.Since = r.refTo(since.at, since.revision)
	if in.Verdict == result.OK && len(in.History) > 0 && in.History[0].Verdict == result.Changed {
		in.Verdict = result.Changed
	}
}

func (r *reader) stateRun(e entry, name result.StateName, v result.Verdict) StateRun {
	run := StateRun{RunRef: r.refTo(e.at, e.revision), Verdict: v, Test: e.report.Test}
	if slot, listed := r.roster(e.Roster).slot(name); listed {
		if millis, timed := e.took(slot); timed {
			run.Duration = time.Duration(millis) * time.Millisecond
		}
	}
	return run
}
