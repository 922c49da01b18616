package job

import (
	"time"

	"jobledger/internal/storage/rows/rowcodec"
	"jobledger/internal/storage/rows/rowkey"
	"jobledger/ledger"
	"jobledger/projections"
)

// minionRow is how one minion stands across all jobs. Everything in it goes by
// the times of returns, so the order of imports makes no difference.
type minionRow struct {
	Seen time.Time
	// Retired is when it was, unless it has been seen again.
	Retired time.Time
	// Jobs counts the jobs that it is part of, and Real those in which it does
	// not just stand for a master. Ansible has run some of them, and Salt the others.
	Jobs, Real, Ansible, Salt int
	// Since is the sequence of the event that last changed a time. Trail leads back from there,
	// by pairs of varints: how many events, and how many microseconds, before it was last seen.
	Since uint64
	Trail string
}

func (r *minionRow) Fields(c *rowcodec.Coder) {
	rowcodec.Time(c, &r.Seen)
	rowcodec.Time(c, &r.Retired)
	rowcodec.Int(c, &r.Jobs)
	rowcodec.Int(c, &r.Real)
	rowcodec.Int(c, &r.Ansible)
	rowcodec.Int(c, &r.Salt)
	rowcodec.Int(c, &r.Since)
	rowcodec.Text(c, &r.Trail)
}

func (r minionRow) empty() bool { return r.Jobs == 0 && r.Seen.IsZero() && r.Retired.IsZero() }

// with adds n jobs in which the minion has a presence, if that counts.
func (r minionRow) with(p presence, n int) minionRow {
	if !p.counts() {
		return r
	}
	r.Jobs += n
	if p.Real {
		r.Real += n
	}
	if p.Host {
		r.Ansible += n
	} else {
		r.Salt += n
	}
	return r
}

// agentless reports whether only Ansible knows the minion, so that it answers only when it is asked.
func (r minionRow) agentless() bool { return r.Ansible > 0 && r.Salt == 0 }

// noteSeen notes that a minion has answered, which even a stub still shows, to the microsecond.
func noteSeen(rows *projections.Rows, e ledger.Event) {
	if e.Minion == "" || e.Unreadable != "" || e.Occurred.IsZero() {
		return
	}
	row := rowAt[minionRow](rows, minions+e.Minion)
	// An import of older history brings no retired minion back.
	if at := projections.TimeOf(e).Truncate(time.Microsecond); at.After(row.Seen) {
		row.change(rows, e.Minion, e.Seq, at, time.Time{})
	}
}

func noteRetired(rows *projections.Rows, e ledger.Event) {
	for _, minion := range e.Payload().Retirement().Minions {
		if row := rowAt[minionRow](rows, minions+minion); row.Retired.IsZero() {
			row.change(rows, minion, e.Seq, row.Seen, e.Recorded)
			rows.Put(retirees+minion, nil)
		}
	}
}

// lastSeen returns the time of a minion's latest return. A time that a return took
// from its publish has a row of its own, since it must go when the job is removed.
func (r minionRow) lastSeen(rows *projections.Rows, minion string) time.Time {
	for at := range rows.Descend(redated+rowkey.Part(minion), "") {
		return latestOf(r.Seen, rowkey.ParseTime(at)).UTC()
	}
	return r.Seen.UTC()
}

func redatedKey(jid, minion string, part partRow) string {
	return redated + rowkey.Part(minion) + position(part.Time, jid)
}

// countJob adds a job to those of a minion, or with -1 takes one away.
func countJob(rows *projections.Rows, minion string, p presence, n int) {
	if !p.counts() {
		return
	}
	if row := rowAt[minionRow](rows, minions+minion).with(p, n); row.empty() {
		rows.Delete(minions + minion)
	} else {
		rows.Put(minions+minion, &row)
	}
}

func runKey(jid, minion string, part partRow) string {
	return runs + rowkey.Part(minion) + position(part.Time, jid)
}

func latestPrefix(fun, minion string) string { return latests + rowkey.Part(fun) + rowkey.Part(minion) }

func latestKey(minion string, part partRow) string {
	return latestPrefix(part.Fun, minion) + rowkey.Time(part.Time) + rowkey.Seq(part.Returns[0].Seq)
}

// trackMinion keeps each minion's jobs, state runs and returns by function.
func trackMinion(rows *projections.Rows, s *step) {
	for _, m := range s.moves {
		if m.from.counts() != m.to.counts() {
			countJob(rows, m.minion, m.from, -1)
			countJob(rows, m.minion, m.to, 1)
		}
	}
	if s.judged == nil {
		return
	}
	untrackMinion(rows, s.JID, s.Minion, s.was)
	if s.is.Tried {
		rows.Put(runKey(s.JID, s.Minion, s.is), nil)
	}
	if s.at.After(projections.TimeOf(s.Event)) && !rows.Get(redatedKey(s.JID, s.Minion, s.is), nil) {
		putAboutOther(rows, s.JID, redatedKey(s.JID, s.Minion, s.is), new(rowcodec.Seq(s.Seq)))
	}
	if s.is.Fun != "" {
		rows.Put(latestKey(s.Minion, s.is), nil)
	}
}

// untrackMinion takes out the rows of a return, if the part has one.
func untrackMinion(rows *projections.Rows, jid, minion string, part partRow) {
	if part.Returns != nil {
		rows.Delete(runKey(jid, minion, part))
		rows.Delete(latestKey(minion, part))
	}
}
