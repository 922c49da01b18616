package job

import (
	"crypto/sha256"
	"strings"
	"time"

	"jobledger/internal/encoding/msgpack"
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
	Failures []failure
	// Passed holds a mark for each state that did. Successive runs hold the
	// same marks side by side, so they compress to little.
	Passed string
}

// failure is a failed state, or with no Key a run that failed as a whole.
type failure struct {
	Key, Mark, Message string
	Blocked            bool
}

const markWidth = 8

func markOf(key string) string {
	sum := sha256.Sum256([]byte(key))
	return string(sum[:markWidth])
}

func (r runRow) passed(mark string) bool {
	for marks := r.Passed; marks != ""; marks = marks[markWidth:] {
		if marks[:markWidth] == mark {
			return true
		}
	}
	return false
}

// see notes that a minion has answered, which even a stub still shows, to the microsecond.
func see(rows *projections.Rows, e ledger.Event) {
	if e.Minion == "" || e.Unreadable != "" || e.Occurred.IsZero() {
		return
	}
	var row minionRow
	rows.Get(minions+e.Minion, &row)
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

func redatedKey(jid, minion string, st standing) string {
	return redated + rowkey.Part(minion) + position(st.Time, jid)
}

// countJob adds a job to those of a minion, or with -1 takes one away.
func countJob(rows *projections.Rows, minion string, isReal bool, n int) {
	var row minionRow
	rows.Get(minions+minion, &row)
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

func runKey(jid, minion string, st standing) string {
	return runs + rowkey.Part(minion) + position(st.Time, jid)
}

func latestPrefix(fun, minion string) string { return latests + rowkey.Part(fun) + rowkey.Part(minion) }

func latestKey(minion string, st standing) string {
	return latestPrefix(st.Fun, minion) + rowkey.Time(st.Time) + rowkey.Seq(st.Returns[0].Seq)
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
	if s.judged.stateRun && !result.OnMaster(msgpack.Text(result.Fun(s.Data))) {
		rows.Put(runKey(s.JID, s.Minion, s.is), runOf(s.judged, s.Minion))
	}
	if s.at.After(projections.TimeOf(s.Event)) {
		lend(rows, s.JID, redatedKey(s.JID, s.Minion, s.is), nil)
	}
	if s.is.Fun != "" {
		rows.Put(latestKey(s.Minion, s.is), nil)
	}
}

// untrackMinion takes out the rows of a return, if the standing has one.
func untrackMinion(rows *projections.Rows, jid, minion string, st standing) {
	if st.Returns != nil {
		rows.Delete(runKey(jid, minion, st))
		rows.Delete(latestKey(minion, st))
	}
}

func runOf(j *judgement, minion string) runRow {
	row := runRow{Outcome: j.Outcome}
	var passed strings.Builder
	for _, state := range j.states {
		switch state.Result {
		case result.StateFailed:
			row.Failures = append(row.Failures, failure{
				Key: state.Key[:min(len(state.Key), maxTerm)], Mark: markOf(state.Key),
				Message: truncate(result.Anonymize(state.Message(), minion)), Blocked: state.Blocked(),
			})
		case result.StateUnchanged, result.StateChanged:
			passed.WriteString(markOf(state.Key))
		}
	}
	row.Passed = passed.String()
	if j.Verdict == Failed && row.Failures == nil {
		row.Failures = []failure{{Message: result.Anonymize(j.Reason, minion)}}
	}
	return row
}
