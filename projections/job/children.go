package job

import (
	"slices"
	"time"

	"jobledger/internal/result"
	"jobledger/internal/storage/rows/rowkey"
	"jobledger/projections"
	"jobledger/subjects"
)

// launched is a step of an orchestration or a rollout, and the job that it
// started. Seq is that of the event that says so.
type launched struct {
	Step, JID string
	Seq       uint64
}

// linkSteps records an orchestration's children. Only its own return names them.
func linkSteps(rows *projections.Rows, s *step) {
	if s.judged == nil {
		return
	}
	var started []launched
	for _, state := range s.judged.Run {
		if child := state.ChildJID; child != "" && child != s.JID && len(child) <= subjects.MaxID {
			started = append(started, launched{result.Truncate(state.ID), child, s.Seq})
			putAboutOther(rows, s.JID, pairKey(parents, child, rowkey.Seq(s.Seq)), s.JID)
		}
	}
	if started != nil {
		earlier := rowAt[[]launched](rows, steps+s.JID)
		// A trimmed copy of this return may have named them already.
		started = slices.DeleteFunc(started, func(l launched) bool {
			return slices.ContainsFunc(earlier, func(e launched) bool { return e.Step == l.Step && e.JID == l.JID })
		})
		rows.Put(steps+s.JID, append(earlier, started...))
	}
}

// linkRollout places a job in a rollout's tree as soon as its metadata is known. A
// step names its parent, so the tree is there while the rollout runs, and after
// it was interrupted. The rollout that resumes one has that for its first child.
func linkRollout(rows *projections.Rows, s *step) {
	if s.head == nil {
		return
	}
	rollout := result.RolloutOf(s.head.Metadata)
	if s.oldHead != nil && result.RolloutOf(s.oldHead.Metadata) != (result.Rollout{}) {
		return
	}
	attach := func(parent, child, label string) {
		if parent != "" && child != "" && parent != child && max(len(parent), len(child)) <= subjects.MaxID {
			putAboutOther(rows, s.JID, pairKey(members, parent, rowkey.Seq(s.Seq)), launched{result.Truncate(label), child, s.Seq})
			putAboutOther(rows, s.JID, pairKey(parents, child, rowkey.Seq(s.Seq)), parent)
		}
	}
	attach(s.JID, rollout.Resumes, "resumed from")
	attach(rollout.Parent, s.JID, rollout.Label)
}

// startedBy returns the children of an orchestration or a rollout.
func startedBy(rows *projections.Rows, jid string) (started []launched) {
	rows.Get(steps+jid, &started)
	for _, l := range rowsUnder[launched](rows, pairKey(members, jid, ""), "") {
		started = append(started, l)
	}
	return started
}

// parentOf returns the first job to claim another as its child.
func parentOf(rows *projections.Rows, jid string, through uint64) (parent string) {
	prefix := pairKey(parents, jid, "")
	for seq := range rows.Ascend(prefix, "") {
		if seq <= rowkey.Seq(through) {
			rows.Get(prefix+seq, &parent)
		}
		break
	}
	return parent
}

// maxTree bounds the jobs whose children are shown.
const maxTree = 300

// children expands each job once: a return can name any JID, its own ancestors too.
func children(rows *projections.Rows, jid string, through uint64, expanded map[string]bool) (tree []Child) {
	if expanded[jid] || len(expanded) == maxTree {
		return nil
	}
	started := startedBy(rows, jid)
	if started != nil {
		expanded[jid] = true
	}
	for _, l := range started {
		if l.Seq <= through {
			summary, _, _ := summaryOf(rows, l.JID)
			tree = append(tree, Child{Step: l.Step, Summary: summary, Children: children(rows, l.JID, through, expanded)})
		}
	}
	return tree
}

// lastProgress returns when a rollout's latest step last moved, which is now while
// that runs. The rollout itself is silent until its end.
func lastProgress(rows *projections.Rows, jid string, now time.Time) time.Time {
	var last jobRow
	for seen := map[string]bool{}; !seen[jid] && len(seen) < maxTree; {
		seen[jid] = true
		prefix := pairKey(members, jid, "")
		for seq := range rows.Descend(prefix, "") {
			if l := rowAt[launched](rows, prefix+seq); rows.Get(jobRows+l.JID, &last) {
				jid = l.JID
			}
			break
		}
		// Two jobs that name each other must not keep each other open.
		if len(seen) > 1 && !hasRows(rows, prefix) && last.Counts.of(Pending) > 0 {
			return now
		}
	}
	return last.quietSince(now)
}
