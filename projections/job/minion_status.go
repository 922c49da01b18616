package job

import (
	"strings"
	"time"

	"jobledger/internal/result"
	"jobledger/internal/storage/rows/rowcodec"
	"jobledger/internal/storage/rows/rowkey"
	"jobledger/ledger"
	"jobledger/projections"
)

// minionRow is how one minion stands across all jobs. Everything in it goes by
// the times of returns, so the order of imports makes no difference.
type minionRow struct {
	Seen time.Time
	// Jobs counts the jobs that it is part of, and Real those in which it does
	// not just stand for a master.
	Jobs, Real int
}

func (r *minionRow) Fields(c *rowcodec.Coder) {
	rowcodec.Time(c, &r.Seen)
	rowcodec.Int(c, &r.Jobs)
	rowcodec.Int(c, &r.Real)
}

// runRow is one state run of one minion.
type runRow struct {
	Outcome  Outcome
	Failures []result.Failure
	// Passed holds a mark for each state that did. Successive runs hold the
	// same marks side by side, so they compress to little.
	Passed string
}

func (r *runRow) Fields(c *rowcodec.Coder) {
	rowcodec.Text(c, &r.Outcome.Verdict)
	rowcodec.Text(c, &r.Outcome.Reason)
	rowcodec.Optional(c, &r.Outcome.States, statesFields)
	rowcodec.List(c, &r.Failures, func(c *rowcodec.Coder, f *result.Failure) {
		for _, text := range []*string{&f.State, &f.Function, &f.Message, &f.Name, &f.Mark} {
			rowcodec.Text(c, text)
		}
		rowcodec.Flags(c, &f.Blocked)
	})
	rowcodec.Text(c, &r.Passed)
}

func (r runRow) passed(mark string) bool {
	for marks := r.Passed; marks != ""; marks = marks[result.MarkWidth:] {
		if marks[:result.MarkWidth] == mark {
			return true
		}
	}
	return false
}

// noteSeen notes that a minion has answered, which even a stub still shows, to the microsecond.
func noteSeen(rows *projections.Rows, e ledger.Event) {
	if e.Minion == "" || e.Unreadable != "" || e.Occurred.IsZero() {
		return
	}
	row := rowAt[minionRow](rows, minions+e.Minion)
	row.Seen = latestOf(row.Seen, projections.TimeOf(e).Truncate(time.Microsecond))
	rows.Put(minions+e.Minion, &row)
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
func countJob(rows *projections.Rows, minion string, isReal bool, n int) {
	row := rowAt[minionRow](rows, minions+minion)
	row.Jobs += n
	if isReal {
		row.Real += n
	}
	if row.Jobs == 0 && row.Seen.IsZero() {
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
		if m.from == "" {
			countJob(rows, m.minion, m.real, 1)
		}
	}
	if s.judged == nil {
		return
	}
	untrackMinion(rows, s.JID, s.Minion, s.was)
	if s.judged.StateRun && !result.OnMaster(s.Payload().Function()) {
		rows.Put(runKey(s.JID, s.Minion, s.is), runOf(s))
	}
	if s.at.After(projections.TimeOf(s.Event)) {
		putAboutOther(rows, s.JID, redatedKey(s.JID, s.Minion, s.is), nil)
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

func runOf(s *step) *runRow {
	var passed strings.Builder
	for _, state := range s.judged.Run {
		if state.Verdict == OK || state.Verdict == Changed {
			passed.WriteString(state.Mark())
		}
	}
	return &runRow{s.is.outcome(), s.judged.Failures(s.Minion), passed.String()}
}
