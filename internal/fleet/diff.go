package fleet

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"unique"

	"jobledger/internal/api"
	"jobledger/internal/budget"
	"jobledger/internal/encoding/input"
	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/result"
	"jobledger/ledger"
	"jobledger/projections"
	"jobledger/projections/job"
	"jobledger/subjects"
)

// Diff returns what differs between two jobs on the minions that match a glob, the worst first.
// It reads each job's returns once, and keeps of them only what it compares.
func Diff(ctx context.Context, log *ledger.Log, store *projections.Store, before, after, like string) ([]api.StateDifference, error) {
	old, err := endingsOf(ctx, log, store, before, like)
	if err != nil {
		return nil, err
	}
	now, err := endingsOf(ctx, log, store, after, like)
	if err != nil {
		return nil, err
	} else if len(old)+len(now) == 0 && like != "" {
		return nil, fmt.Errorf("minion %q in either job: %w", like, ledger.ErrNotFound)
	}
	minions := slices.AppendSeq(slices.Collect(maps.Keys(old)), maps.Keys(now))
	slices.Sort(minions)
	var all []api.StateDifference
	for _, minion := range slices.Compact(minions) {
		all = append(all, compareRuns(minion, old[minion], now[minion])...)
	}
	order := []string{api.Broke, api.Differs, api.Healed, api.Came, api.Went, api.Slowed}
	slices.SortStableFunc(all, func(a, b api.StateDifference) int {
		return slices.Index(order, a.Change) - slices.Index(order, b.Change)
	})
	return all, nil
}

// An ending is how one state went, or with no name a whole return.
type ending struct {
	name unique.Handle[stateKey]
	api.Ending
}

type stateKey struct {
	result.StateName
	name string
}

// endings are those of one minion in one job.
type endings struct {
	whole  ending
	states []ending
	digest result.Digest
	// A terse run lists no state that had nothing to do.
	returned, terse bool
	fullness        result.Fullness
}

const endingBytes = 64

func endingsOf(ctx context.Context, log *ledger.Log, store *projections.Store, jid, like string) (map[string]*endings, error) {
	outcomes, err := job.OutcomesOf(ctx, log, store, job.OutcomesQuery{JID: jid, Like: like})
	if err != nil {
		return nil, err
	}
	all := map[string]*endings{}
	for _, g := range outcomes.Groups {
		for _, minion := range g.Minions {
			all[minion] = &endings{whole: ending{unique.Make(stateKey{}), api.Ending{Verdict: g.Outcome.Verdict, Message: g.Outcome.Reason}}}
		}
	}
	filter := ledger.Filter{JID: jid}
	if input.GlobPrefix(like) == like {
		filter.Minion = like
	}
	for e, err := range log.Read(ctx, filter) {
		if err == nil && e.Lost {
			err = fmt.Errorf("%w: the log has lost event %d, which job %q may need: see ledger status", ledger.ErrDamaged, e.Seq, jid)
		}
		if m := all[e.Minion]; err == nil && m != nil && e.Kind == subjects.Return {
			m.add(e.Payload())
			err = budget.Keep(ctx, endingBytes*len(m.states))
		}
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

func (m *endings) add(p *result.Payload) {
	if m.returned && !p.Fullness().Replaces(m.fullness) {
		return
	}
	judged := p.Judge()
	m.returned, m.fullness, m.states = true, p.Fullness(), nil
	m.terse = p.StateCall().Terse
	m.whole.Ending = api.Ending{Verdict: judged.Verdict, Message: judged.Reason, Millis: float64(judged.Run.Count().Duration.Milliseconds())}
	if judged.Run == nil {
		m.digest = msgpack.Digest(result.Unwrap(p.Fun, p.Value, p.Retcode))
	}
	for _, s := range judged.Run {
		state := ending{unique.Make(stateKey{s.StateName(), result.Clip(s.Name)}), api.Ending{Verdict: s.Verdict, Millis: s.Millis}}
		if s.Verdict == result.Failed || s.Verdict == result.Drifted {
			state.Message = result.Truncate(s.Message())
		}
		m.states = append(m.states, state)
	}
}

func compareRuns(minion string, before, after *endings) (all []api.StateDifference) {
	add := func(change string, old, now *ending) {
		if change == "" {
			return
		}
		key := cmp.Or(now, old).name.Value()
		d := api.StateDifference{Minion: minion, StateName: api.StateNameOf(key.StateName), Name: key.name, Change: change}
		if old != nil {
			d.Before = &old.Ending
		}
		if now != nil {
			d.After = &now.Ending
		}
		all = append(all, d)
	}
	switch {
	case before == nil:
		add(api.Came, nil, &after.whole)
		return all
	case after == nil:
		add(api.Went, &before.whole, nil)
		return all
	case before.states == nil || after.states == nil: // so that a render error is one line, and not each state gone
		change := changeBetween(minion, before.whole, after.whole)
		if change == "" && (before.digest != after.digest || before.whole.Verdict != after.whole.Verdict) && after.whole.Verdict != result.Failed {
			change = api.Differs
		}
		add(change, &before.whole, &after.whole)
		return all
	}
	matched := match(before.states, after.states)
	quiet := func(s ending) *ending { return &ending{s.name, api.Ending{Verdict: result.OK}} }
	seen, reached := make([]bool, len(before.states)), len(before.states)
	for i, s := range after.states {
		switch was := matched[i]; {
		case was >= 0:
			seen[was] = true
			add(changeBetween(minion, before.states[was], s), &before.states[was], &s)
		case before.terse:
			add(changeBetween(minion, *quiet(s), s), quiet(s), &s)
		default:
			add(api.Came, nil, &s)
		}
	}
	// Failhard ends a run at a failure, and leaves no other sign.
	if last := len(after.states) - 1; after.states[last].Verdict == result.Failed && matched[last] >= 0 && !after.terse {
		reached = matched[last]
	}
	for i, s := range before.states[:reached] {
		if !seen[i] && after.terse {
			add(changeBetween(minion, s, *quiet(s)), &s, quiet(s))
		} else if !seen[i] {
			add(api.Went, &s, nil)
		}
	}
	return all
}

// match returns the place in before of each state in after, or -1. A state whose name has changed is still the same.
func match(before, after []ending) []int {
	places, matched := map[unique.Handle[stateKey]]int{}, make([]int, len(after))
	for i, s := range before {
		places[s.name] = i + 1
	}
	for i, s := range after {
		matched[i] = places[s.name] - 1
		delete(places, s.name)
	}
	left := map[result.StateName][]int{}
	for _, place := range slices.Sorted(maps.Values(places)) {
		name := before[place-1].name.Value().StateName
		left[name] = append(left[name], place-1)
	}
	for i, s := range after {
		if name := s.name.Value().StateName; matched[i] < 0 && len(left[name]) == 1 {
			matched[i], left[name] = left[name][0], nil
		}
	}
	return matched
}

func changeBetween(minion string, before, after ending) string {
	was, is := api.Failing(before.Verdict), api.Failing(after.Verdict)
	switch {
	case before.Verdict == result.Pending || after.Verdict == result.Pending:
	case is && !was:
		return api.Broke
	case was && !is:
		return api.Healed
	case is && result.Generalize(before.Message, minion) != result.Generalize(after.Message, minion),
		(before.Verdict == result.Drifted) != (after.Verdict == result.Drifted):
		return api.Differs
	case result.Slowed(before.Millis, after.Millis):
		return api.Slowed
	}
	return ""
}
