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
	"jobledger/projections/job"
)

// A group is the minions with one outcome. Minion is the first of them.
type group struct {
	api.Minion
	ids []string
	// run is set if the result is one state run.
	run result.Run
}

// withRun returns the group with its run, if its result is one.
func (g group) withRun(j api.Job) group {
	if g.States != nil {
		g.run = result.DecodeRun(result.Unwrap(j.Fun, g.Value, g.Retcode), g.States.Drifted > 0)
	}
	return g
}

// each hands the groups to visit, with the results of their first minions.
func (results Results) each(groups []group, visit func(group)) error {
	return results(api.List(groups, func(g group) string { return g.ids[0] }), func(_ string, m api.Minion) {
		visit(group{Minion: m, ids: groups[0].ids})
		groups = groups[1:]
	})
}

func (g group) hasResult() bool {
	return g.Seq != 0 && (g.Omitted != "" || result.WasKept(g.Value, g.Redacted))
}

func (g group) flags() (all []string) {
	for flag, set := range map[string]bool{
		"late": g.Late, "unexpected": g.Unexpected, "conflict": g.Conflict, "its return is lost": g.Lost, "trimmed by Salt's bus": g.Trimmed && g.hasResult(), "direct, unredacted": g.Direct,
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

// sameness is equal for minions with the same outcome.
func (g group) sameness(id string) string {
	key := fmt.Sprint(g.Verdict, g.flags(), g.RunningAt != "", result.Anonymize(g.Reason, id))
	if g.Conflict {
		return key + id
	}
	if g.Omitted != "" {
		return key + g.Omitted
	}
	if g.run != nil {
		return key + g.run.Shape(id)
	}
	return fmt.Sprint(key, msgpack.Digest(g.Value))
}

// groupMinions returns groups with the worst verdict first, then the largest. They lack their results.
func groupMinions(j api.Job, results Results, detail Detail) (groups []group, _ error) {
	ids, keys := slices.Sorted(maps.Keys(j.Minions)), map[string]string{}
	var unread []string
	for _, id := range ids {
		switch m := j.Minions[id]; {
		case detail == Full:
			keys[id] = id
		case m.Omitted != "":
			keys[id] = group{Minion: m}.sameness(id)
		default:
			unread = append(unread, id)
		}
	}
	if err := results(unread, func(id string, m api.Minion) { keys[id] = group{Minion: m}.withRun(j).sameness(id) }); err != nil {
		return nil, err
	}
	known := map[string]int{}
	for _, id := range ids {
		key, g := keys[id], group{Minion: j.Minions[id]}
		i, ok := known[key]
		if !ok {
			i, known[key] = len(groups), len(groups)
			groups = append(groups, g)
		}
		groups[i].ids = append(groups[i].ids, id)
	}
	slices.SortStableFunc(groups, func(a, b group) int {
		return cmp.Or(a.Verdict.Rank()-b.Verdict.Rank(), len(b.ids)-len(a.ids))
	})
	return groups, nil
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
