package job

import (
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
	// Unanswered is when the probe was sent, if no answer came.
	Unanswered time.Time
}

// probed is what all probes have shown about one minion in one job.
type probed struct {
	Running    moment
	Unanswered int // since the last answer
}

func probeResultsKey(jid, minion string) string {
	return pairKey(probeResults, jid, rowkey.Part(minion))
}

// noteProbe applies a probe's answers, and their absence, to the job that it asks about.
func noteProbe(rows *projections.Rows, s *step) {
	var h head
	switch p := s.Payload(); {
	case s.Kind == subjects.Missing && !p.Excused && rows.Get(heads+s.JID, &h) && h.Probes != "":
		for _, m := range s.moves {
			putAboutOther(rows, s.JID, probeResultsKey(h.Probes, m.minion)+rowkey.Seq(s.Seq), probeResult{Seq: s.Seq, Unanswered: h.Time})
			putAboutOther(rows, s.JID, pairKey(silences, h.Probes, rowkey.Seq(s.Seq)), nil)
		}
	case s.judged != nil && p.Function() == result.Probe:
		about, running := p.Probed()
		shown := probeResult{Seq: s.Seq}
		if running {
			shown.Running = moment{s.heard, s.at}
		}
		putAboutOther(rows, s.JID, probeResultsKey(about, s.Minion)+rowkey.Seq(s.Seq), shown)
	}
}

// probedBy sums up the results of probes through a sequence.
func probedBy(rows *projections.Rows, jid, minion string, through uint64) (p probed) {
	for _, s := range rowsUnder[probeResult](rows, probeResultsKey(jid, minion), "") {
		switch {
		case s.Seq > through:
			return p
		case s.Unanswered.IsZero():
			p = probed{Running: p.Running.orLater(s.Running)}
		case !p.Running.Occurred.After(s.Unanswered): // it may have answered a later probe
			p.Unanswered++
		}
	}
	return p
}

// hasRows reports whether any key starts with prefix. It looks from the end,
// since the oldest rows are the deleted ones, which a scan has to pass.
func hasRows(rows *projections.Rows, prefix string) bool {
	for range rows.Descend(prefix, "") {
		return true
	}
	return false
}
