package terminal

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"jobledger/internal/api"
	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/result"
	"jobledger/ledger"
	"jobledger/projections/job"
)

// A group is the minions with one outcome. Minion is the first of them.
type group struct {
	api.Minion
	ids []string
}

func (g group) hasResult() bool { return g.Seq != 0 && !slices.Contains(g.Redacted, "return") }

func (g group) flags() (all []string) {
	for flag, set := range map[string]bool{
		"late": g.Late, "unexpected": g.Unexpected, "conflict": g.Conflict, "its return is lost": g.Lost, "trimmed by Salt's bus": g.Trimmed, "direct, unredacted": g.Direct,
		"result not kept": g.Seq != 0 && !g.hasResult(), "through syndic " + g.Syndic: g.Syndic != "",
	} {
		if set {
			all = append(all, flag)
		}
	}
	slices.Sort(all)
	return all
}

func (g group) remarks(s *Screen) string {
	all := g.flags()
	if g.RunningAt != "" {
		all = append(all, "still running at "+s.clock(g.RunningAt))
	}
	return strings.Join(append([]string{""}, all...), "; ")
}

// Unwrapped returns a minion's result, or a runner's without its envelope.
func Unwrapped(fun, value ledger.Value) ledger.Value {
	inner := value.Get("return")
	if inner == nil || !result.OnMaster(msgpack.Text(fun)) {
		return value
	}
	if run := result.Orchestrated(inner); run != nil {
		return run
	}
	return inner
}

// stateRun returns the states of a result that is one state run, or nil.
func stateRun(j api.Job, m api.Minion) []result.State {
	if m.States == nil {
		return nil
	}
	return result.ParseStates(Unwrapped(j.Fun, m.Value), m.States.Drifted > 0)
}

// sameness is equal for minions with the same outcome.
func sameness(j api.Job, id string, m api.Minion) string {
	key := fmt.Sprint(m.Verdict, group{Minion: m}.flags(), m.RunningAt != "", result.Anonymize(m.Reason, id))
	if m.Conflict {
		return key + id
	}
	if run := stateRun(j, m); run != nil {
		return key + result.Shape(run, id)
	}
	return fmt.Sprint(key, msgpack.Digest(m.Value))
}

// groupMinions returns groups with the worst verdict first, then the largest.
func groupMinions(j api.Job, detail Detail) (groups []group) {
	known := map[string]int{}
	for _, id := range slices.Sorted(maps.Keys(j.Minions)) {
		key := id
		if detail != Full {
			key = sameness(j, id, j.Minions[id])
		}
		i, ok := known[key]
		if !ok {
			i, known[key] = len(groups), len(groups)
			groups = append(groups, group{Minion: j.Minions[id]})
		}
		groups[i].ids = append(groups[i].ids, id)
	}
	slices.SortStableFunc(groups, func(a, b group) int {
		return cmp.Or(slices.Index(worstFirst, a.Verdict)-slices.Index(worstFirst, b.Verdict), len(b.ids)-len(a.ids))
	})
	return groups
}

type remainder struct{ minions, outcomes int }

// pick takes up to n groups, so that each verdict has one before any has more,
// and counts the rest.
func pick(groups []group, n int) (shown []group, rest map[job.Verdict]remainder) {
	verdicts := map[job.Verdict]bool{}
	for _, g := range groups {
		verdicts[g.Verdict] = true
	}
	extra, rest := n-len(verdicts), map[job.Verdict]remainder{}
	for i, g := range groups {
		switch first := i == 0 || groups[i-1].Verdict != g.Verdict; {
		case first:
			shown = append(shown, g)
		case extra > 0:
			shown, extra = append(shown, g), extra-1
		default:
			r := rest[g.Verdict]
			rest[g.Verdict] = remainder{r.minions + len(g.ids), r.outcomes + 1}
		}
	}
	return shown, rest
}
