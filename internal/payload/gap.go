package payload

import (
	"time"

	"jobledger/internal/pack"
)

// GapCauses are the ways in which a spool loses a record.
var GapCauses = []string{"dropped", "refused", "damaged"}

// MaxGapJobs is how many JIDs a gap may list.
const MaxGapJobs = 1000

// A Gap is what an event of the kind gap says of records that never reached the log.
type Gap struct {
	// Minion is set if they were lost on a minion, and not on the event's master.
	Minion string
	Cause  string
	Count  uint64
	// From and Until are when the first and the last occurred.
	From, Until time.Time
	// JIDs lists every job that has lost one, or is empty if those are not all known.
	JIDs []string
}

// GapOf reports false if a field is missing or of another type.
func GapOf(data []byte) (Gap, bool) {
	gap := Gap{Minion: pack.Text(pack.Get(data, "minion")), Cause: pack.Text(pack.Get(data, "cause"))}
	count, jids := pack.Number(pack.Get(data, "count")), pack.Get(data, "jids")
	if kind := pack.KindOf(jids); kind != pack.Absent && kind != pack.Null && kind != pack.Array {
		return gap, false
	}
	for jid := range pack.Items(jids) {
		if !pack.IsText(jid) {
			return gap, false
		}
		gap.JIDs = append(gap.JIDs, pack.Text(jid))
	}
	from, badFrom := time.Parse(time.RFC3339, pack.Text(pack.Get(data, "from")))
	until, badUntil := time.Parse(time.RFC3339, pack.Text(pack.Get(data, "until")))
	gap.Count, gap.From, gap.Until = uint64(count), from.UTC(), until.UTC()
	return gap, badFrom == nil && badUntil == nil && count >= 1 && count < 1<<53 && float64(gap.Count) == count
}
