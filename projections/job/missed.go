package job

import (
	"time"

	"jobledger/internal/result"
	"jobledger/internal/storage/rows/rowkey"
	"jobledger/projections"
)

// missed returns the latest job that a minion has left unanswered since it was seen, or nil.
// Only an answer to the same tool counts: ssh may well work on a host whose salt-minion is dead.
func (r minionRow) missed(rows *projections.Rows, id string, seen time.Time) *Run {
	answered := map[bool]bool{true: r.Ansible == 0, false: r.Salt == 0} // by [presence.Host]
	for at := range rows.Descend(verdictTerm(Missing, id).prefix(), "") {
		if r.Ansible == 0 && !rowkey.ParseTime(at).After(seen) || answered[true] && answered[false] {
			break
		}
		part, run := runAt(rows, at, id)
		if part.blameless() || answered[part.Host] {
			continue
		} else if r.Ansible == 0 || !answeredAfter(rows, id, at, part.Host) {
			run.OfStates = false
			return run
		}
		answered[part.Host] = true
	}
	return nil
}

// blameless reports whether a missing minion had no chance to answer.
func (s partRow) blameless() bool { return s.Unsent == queued || s.Excused }

// answeredAfter reports whether a minion has answered a job after a position: one of Ansible, or else one of Salt.
func answeredAfter(rows *projections.Rows, id, position string, host bool) bool {
	q := Query{Minion: id, Since: rowkey.ParseTime(position), Lookups: true, exact: true}
	if host {
		q.Source = result.Ansible
	}
	for at := range q.search(rows, "") {
		if part := partOf(rows, at[rowkey.Width:], id); at > position && part.Host == host && part.Returns != nil && (part.Verdict != Missing || part.Excused) {
			return true
		}
	}
	return false
}

// unreachableSince returns the time of the first job that a host has missed since it was seen, and at most its latest.
func unreachableSince(rows *projections.Rows, id string, seen, latest time.Time) time.Time {
	for at := range rows.Ascend(verdictTerm(Missing, id).prefix(), rowkey.Time(seen)) {
		if !partOf(rows, at[rowkey.Width:], id).blameless() {
			return earliestOf(rowkey.ParseTime(at), latest)
		}
	}
	return latest
}
