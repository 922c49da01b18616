package job

import (
	"cmp"
	"slices"
	"time"

	"jobledger/internal/result"
	"jobledger/internal/storage/rows/rowkey"
	"jobledger/projections"
	"jobledger/subjects"
)

// A probeResult is what one probe has shown of one minion in the job that it asked about.
type probeResult struct {
	Seq uint64
	// Running is set if it answered that the job runs. An empty answer shows
	// only that the minion lives.
	Running moment
	// Answered is when any answer came.
	Answered time.Time
	// Unanswered is when the probe was sent, if no answer came.
	Unanswered time.Time
}

// probed is what all probes have shown about one minion in one job.
type probed struct {
	Running    moment
	Answered   time.Time
	Unanswered int // since the last answer
}

func probeResultsKey(jid, minion string) string {
	return pairKey(probeResults, jid, rowkey.Part(minion))
}

// noteProbe applies a probe's answers, and their absence, to the job that it asks about.
func noteProbe(rows *projections.Rows, s *step) {
	switch p := s.Payload(); {
	case s.Kind == subjects.Missing && !p.Excused:
		h := rowAt[head](rows, heads+s.JID)
		if h.Probes == "" {
			return
		}
		for _, m := range s.moves {
			putAboutOther(rows, s.JID, probeResultsKey(h.Probes, m.minion)+rowkey.Seq(s.Seq), probeResult{Seq: s.Seq, Unanswered: h.Time})
			putAboutOther(rows, s.JID, pairKey(silences, h.Probes, rowkey.Seq(s.Seq)), nil)
		}
	case s.judged != nil && (p.Function() == result.Probe || p.Function() == result.Heartbeat):
		about, running := p.Probed()
		shown, minion := probeResult{Seq: s.Seq, Answered: s.heard}, s.Minion
		if running {
			shown.Running = moment{s.heard, s.at}
		}
		if p.Function() == result.Heartbeat {
			minion = everyMinion
		}
		putAboutOther(rows, s.JID, probeResultsKey(about, minion)+rowkey.Seq(s.Seq), shown)
	}
}

// everyMinion is the id under which a heartbeat counts. No minion has it.
const everyMinion = ""

// probedBy sums up the results of probes through a sequence.
func probedBy(rows *projections.Rows, jid, minion string, through uint64) (p probed) {
	for _, s := range rowsUnder[probeResult](rows, probeResultsKey(jid, minion), "") {
		switch {
		case s.Seq > through:
			return p
		case s.Unanswered.IsZero():
			p = probed{Running: p.Running.orLater(s.Running), Answered: s.Answered}
		case !p.Running.Occurred.After(s.Unanswered): // it may have answered a later probe
			p.Unanswered++
		}
	}
	return p
}

// A waiter is a pending minion, with all that speaks for or against it.
type waiter struct {
	minion string
	part   partRow
	probed
}

// waitersOf returns a job's pending minions. A heartbeat shows the job running for
// them all, and any minion that runs it does so for those that wait their turn.
func waitersOf(rows *projections.Rows, jid string) (all []waiter) {
	beat := probedBy(rows, jid, everyMinion, latest).Running
	busy := beat
	for minion, part := range partsOf(rows, jid, "") {
		if part.Verdict == Pending {
			w := waiter{minion, part, probedBy(rows, cmp.Or(part.Slice, jid), minion, latest)}
			w.Running = w.Running.orLater(beat)
			all, busy = append(all, w), busy.orLater(w.Running)
		}
	}
	for i := range all {
		if all[i].part.Unsent == queued {
			all[i].Running = busy
		}
	}
	return all
}

// probesUnderWay holds the JIDs of the open probes, by the job that they ask about.
type probesUnderWay map[string][]string

func findProbes(rows *projections.Rows) probesUnderWay {
	found := probesUnderWay{}
	for jid, o := range rowsUnder[open](rows, opens, "") {
		if o.Patience > 0 {
			about := rowAt[head](rows, heads+jid).Probes
			found[about] = append(found[about], jid)
		}
	}
	return found
}

// ask reports whether a minion has been asked about a job, and may still answer.
func (p probesUnderWay) ask(rows *projections.Rows, jid string, w waiter) bool {
	return slices.ContainsFunc(p[cmp.Or(w.part.Slice, jid)], func(probe string) bool { return partOf(rows, probe, w.minion).Verdict == Pending })
}

// hasRows reports whether any key starts with prefix. It looks from the end,
// since the oldest rows are the deleted ones, which a scan has to pass.
func hasRows(rows *projections.Rows, prefix string) bool {
	for range rows.Descend(prefix, "") {
		return true
	}
	return false
}
