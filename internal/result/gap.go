package result

import (
	"time"

	"jobledger/internal/encoding/msgpack"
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
	gap := Gap{Minion: msgpack.Text(msgpack.Get(data, "minion")), Cause: msgpack.Text(msgpack.Get(data, "cause"))}
	count, jids := msgpack.Number(msgpack.Get(data, "count")), msgpack.Get(data, "jids")
	if kind := msgpack.KindOf(jids); kind != msgpack.Absent && kind != msgpack.Null && kind != msgpack.Array {
		return gap, false
	}
	for jid := range msgpack.Items(jids) {
		if !msgpack.IsText(jid) {
			return gap, false
		}
		gap.JIDs = append(gap.JIDs, msgpack.Text(jid))
	}
	from, badFrom := time.Parse(time.RFC3339, msgpack.Text(msgpack.Get(data, "from")))
	until, badUntil := time.Parse(time.RFC3339, msgpack.Text(msgpack.Get(data, "until")))
	gap.Count, gap.From, gap.Until = uint64(count), from.UTC(), until.UTC()
	return gap, badFrom == nil && badUntil == nil && count >= 1 && count < 1<<53 && float64(gap.Count) == count
}
