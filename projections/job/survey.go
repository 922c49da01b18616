package job

import (
	"crypto/sha256"
	"slices"
	"strings"
	"time"

	"jobledger/internal/pack"
	"jobledger/internal/payload"
	"jobledger/internal/rowkey"
	"jobledger/internal/states"
	"jobledger/projections"
	"jobledger/subjects"
)

// minionRow is how one minion stands across all jobs. Everything in it goes by
// when returns occurred, so the order of imports makes no difference.
type minionRow struct {
	Seen time.Time
	// Real is false for an id that has only stood for a master, in runner jobs.
	Real bool
	Run  *Run
}

// runRow is one state run of one minion.
type runRow struct {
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

type latest struct {
	Seq  uint64
	Time time.Time
}

// credibleTime is when the event occurred, but no later than it was recorded: a
// writer whose clock is ahead must not outrank all that comes after it.
func (s *step) credibleTime() time.Time {
	return slices.MinFunc([]time.Time{s.Occurred, s.Recorded}, time.Time.Compare)
}

// survey keeps each minion's standing and its state runs.
func survey(rows *projections.Rows, s *step) {
	onMaster := payload.OnMaster(pack.Text(payload.Fun(s.Data)))
	if s.Kind != subjects.Return {
		for _, m := range s.moves {
			var row minionRow
			if m.from == "" && (!rows.Get(minions+m.minion, &row) || !row.Real && !onMaster) {
				row.Real = !onMaster
				rows.Put(minions+m.minion, row)
			}
		}
		return
	}

	occurred := s.credibleTime()
	if !s.replaces.IsZero() {
		occurred = s.replaces // so that it takes the copy's rows
	}
	var row minionRow
	rows.Get(minions+s.Minion, &row)
	row.Seen, row.Real = latestOf(row.Seen, occurred), row.Real || !onMaster
	if s.judged != nil && s.judged.stateRun && !onMaster {
		at := position(occurred, s.JID)
		rows.Put(runs+rowkey.Part(s.Minion)+at, runOf(s.judged, s.Minion))
		if row.Run == nil || at >= position(row.Run.Time, row.Run.JID) {
			row.Run = &Run{JID: s.JID, Time: occurred, Outcome: s.judged.Outcome}
		}
	}
	rows.Put(minions+s.Minion, row)

	if fun := pack.Text(s.Data.Get("fun")); s.judged != nil && fun != "" && len(fun) <= maxTerm {
		key := latests + rowkey.Part(fun) + s.Minion
		if old := (latest{}); !rows.Get(key, &old) || !occurred.Before(old.Time) {
			rows.Put(key, latest{Seq: s.Seq, Time: occurred})
		}
	}
}

func runOf(j *judgement, minion string) runRow {
	var row runRow
	var passed strings.Builder
	for _, state := range j.states {
		switch state.Result {
		case states.Failed:
			row.Failures = append(row.Failures, failure{
				Key: state.Key[:min(len(state.Key), maxTerm)], Mark: markOf(state.Key),
				Message: clip(states.Anonymize(state.Message(), minion)), Blocked: state.Blocked(),
			})
		case states.Unchanged, states.Changed:
			passed.WriteString(markOf(state.Key))
		}
	}
	if row.Passed = passed.String(); j.Verdict == Failed && row.Failures == nil {
		row.Failures = []failure{{Message: states.Anonymize(j.Reason, minion)}}
	}
	return row
}
