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

// linkSteps records an orchestration's children, as its own return names them.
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
		rows.Put(steps+s.JID, append(rowAt[[]launched](rows, steps+s.JID), started...))
	}
}

// linkParent places a job in a tree as soon as it names its parent, so that the tree is there while
// an orchestration or a rollout runs, and after it was interrupted. The rollout that resumes one
// has that for its first child. A batch's job stands for its slices, and does not list them.
func linkParent(rows *projections.Rows, s *step) {
	attach := func(parent, child, label string, listed bool) {
		if parent == "" || child == "" || parent == child || max(len(parent), len(child)) > subjects.MaxID {
			return
		}
		putAboutOther(rows, s.JID, pairKey(parents, child, rowkey.Seq(s.Seq)), parent)
		if listed {
			putAboutOther(rows, s.JID, pairKey(members, parent, rowkey.Seq(s.Seq)), launched{result.Truncate(label), child, s.Seq})
		}
	}
	attach(s.Payload().Parent, s.JID, s.Payload().Step, true)
	if s.head != nil && (s.oldHead == nil || result.RetryOf(s.oldHead.Metadata) == "") {
		attach(result.RetryOf(s.head.Metadata), s.JID, "retry", true)
	}
	if s.head == nil || s.oldHead != nil && result.RolloutOf(s.oldHead.Metadata) != (result.Rollout{}) {
		return
	}
	rollout := result.RolloutOf(s.head.Metadata)
	attach(s.JID, rollout.Resumes, "resumed from", true)
	attach(rollout.Parent, s.JID, rollout.Label, true)
	attach(s.head.SliceOf, s.JID, "", false)
}

// startedBy returns the children of an orchestration or a rollout through a sequence, each once.
func startedBy(rows *projections.Rows, jid string, through uint64) (started []launched) {
	for _, l := range rowsUnder[launched](rows, pairKey(members, jid, ""), "") {
		started = append(started, l)
	}
	seen := map[string]bool{}
	return slices.DeleteFunc(append(started, rowAt[[]launched](rows, steps+jid)...), func(l launched) bool {
		again := l.Seq > through || seen[l.JID]
		seen[l.JID] = seen[l.JID] || !again
		return again
	})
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
	if rows.Only() != nil && countsSeen(rows, parent) == (counts{}) {
		return ""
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
	started := startedBy(rows, jid, through)
	if len(started) > 0 {
		expanded[jid] = true
	}
	for _, l := range started {
		if summary, _, found := summaryOf(rows, l.JID); found || rows.Only() == nil {
			tree = append(tree, Child{Step: l.Step, Summary: summary, Children: children(rows, l.JID, through, expanded)})
		}
	}
	return tree
}

// lastProgress returns when the latest step of an orchestration or a rollout last moved,
// which is now while that runs.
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
