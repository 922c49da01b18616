package job

import (
	"context"
	"slices"

	"jobledger/internal/states"
	"jobledger/projections"
	"jobledger/subjects"
)

// launched is a step of an orchestration, and the job that it started.
type launched struct{ Step, JID string }

// link records an orchestration's children. Only its own return names them.
func link(rows *projections.Rows, s *step) {
	if s.judged == nil {
		return
	}
	var started []launched
	for _, state := range s.judged.states {
		if child := state.ChildJID; child != "" && child != s.JID && len(child) <= subjects.MaxID {
			id, _, _ := states.Split(state.Key)
			started = append(started, launched{clip(id), child})
			if !rows.Get(parents+child, nil) {
				rows.Put(parents+child, s.JID)
			}
		}
	}
	if started != nil {
		var earlier []launched
		rows.Get(steps+s.JID, &earlier)
		// A trimmed copy of this return may have named them already.
		started = slices.DeleteFunc(started, func(l launched) bool { return slices.Contains(earlier, l) })
		rows.Put(steps+s.JID, append(earlier, started...))
	}
}

// Annotate adds to a job what only other jobs can tell: its parent, its
// children, and when probes last found it running.
func Annotate(ctx context.Context, store *projections.Store, j *Job) error {
	return store.Read(ctx, View, func(rows *projections.Rows) {
		rows.Get(parents+j.JID, &j.Parent)
		j.Children = children(rows, j.JID, map[string]bool{})
		for id, m := range j.Minions {
			if p := (probed{}); m.Event == nil && rows.Get(pairKey(liveness, j.JID, id), &p) {
				m.RunningAt = p.Running.Occurred.UTC()
				j.Minions[id] = m
			}
		}
	})
}

// maxTree bounds the jobs whose children are shown.
const maxTree = 300

// children expands each job once: a return can name any JID, its own ancestors too.
func children(rows *projections.Rows, jid string, expanded map[string]bool) (tree []Child) {
	var started []launched
	if expanded[jid] || len(expanded) == maxTree || !rows.Get(steps+jid, &started) {
		return nil
	}
	expanded[jid] = true
	for _, l := range started {
		summary, _, _ := summaryOf(rows, l.JID)
		tree = append(tree, Child{Step: l.Step, Summary: summary, Children: children(rows, l.JID, expanded)})
	}
	return tree
}
