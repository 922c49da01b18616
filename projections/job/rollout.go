package job

import (
	"time"

	"jobledger/internal/result"
	"jobledger/internal/storage/rows/rowkey"
	"jobledger/projections"
	"jobledger/subjects"
)

// enlist places a job in a rollout's tree as soon as its metadata is known. A
// step names its parent, so the tree is there while the rollout runs, and after
// it was interrupted. The rollout that resumes one has that for its first child.
func enlist(rows *projections.Rows, s *step) {
	if s.head == nil {
		return
	}
	part := result.RolloutOf(s.head.Metadata)
	if s.oldHead != nil && result.RolloutOf(s.oldHead.Metadata) != (result.Rollout{}) {
		return
	}
	adopt := func(parent, child, label string) {
		if parent != "" && child != "" && parent != child && max(len(parent), len(child)) <= subjects.MaxID {
			lend(rows, s.JID, pairKey(members, parent, rowkey.Seq(s.Seq)), launched{truncate(label), child, s.Seq})
			lend(rows, s.JID, pairKey(parents, child, rowkey.Seq(s.Seq)), parent)
		}
	}
	adopt(s.JID, part.Resumes, "resumed from")
	adopt(part.Parent, s.JID, part.Label)
}

func membersOf(rows *projections.Rows, jid string) (started []launched) {
	prefix := pairKey(members, jid, "")
	for seq := range rows.Ascend(prefix, "") {
		var l launched
		rows.Get(prefix+seq, &l)
		started = append(started, l)
	}
	return started
}

// lastProgress returns when a rollout's latest step last moved, which is now while
// that runs. The rollout itself is silent until its end.
func lastProgress(rows *projections.Rows, jid string, now time.Time) time.Time {
	var last jobRow
	for seen := map[string]bool{}; !seen[jid] && len(seen) < maxTree; {
		seen[jid] = true
		prefix := pairKey(members, jid, "")
		for seq := range rows.Descend(prefix, "") {
			var l launched
			rows.Get(prefix+seq, &l)
			if rows.Get(jobRows+l.JID, &last) {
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
