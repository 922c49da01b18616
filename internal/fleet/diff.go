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
	whole    ending
	states   []ending
	digest   result.Digest
	returned bool
	fullness result.Fullness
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
	old := map[unique.Handle[stateKey]]*ending{}
	for i, s := range before.states {
		old[s.name] = &before.states[i]
	}
	for _, s := range after.states {
		if was := old[s.name]; was != nil {
			add(changeBetween(minion, *was, s), was, &s)
			delete(old, s.name)
		} else {
			add(api.Came, nil, &s)
		}
	}
	for _, s := range before.states {
		if old[s.name] != nil {
			add(api.Went, &s, nil)
		}
	}
	return all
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
