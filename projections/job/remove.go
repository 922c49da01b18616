package job

import (
	"slices"

	"jobledger/internal/storage/rows/rowkey"
	"jobledger/projections"
)

// remove takes a job out of the view. It must leave exactly the rows that a fold
// of the job's stubs would, so no row may hold what two jobs add up to, unless
// one job's part can be taken out again.
func remove(rows *projections.Rows, jid string) {
	var n jobRow
	if !rows.Get(jobRows+jid, &n) {
		return
	}
	updateTotals(rows, n, jobRow{})
	listed := map[term]bool{}
	if h := new(head); rows.Get(heads+jid, h) {
		listed = h.terms()
		listed[term{byStatus, string(n.Counts.status())}] = true
	}
	prefix := pairKey(parts, jid, "")
	for _, minion := range slices.Collect(rows.Ascend(prefix, "")) {
		if part := partOf(rows, jid, minion); part.Verdict != "" {
			listed[term{byMinion, minion}] = true
			countJob(rows, minion, part.Real, -1)
			untrackMinion(rows, jid, minion, part)
		}
		rows.Delete(prefix + minion)
	}
	for t := range listed {
		rows.Delete(t.prefix() + position(n.Time, jid))
		dropUnusedValue(rows, t)
	}
	written := aboutOthers + rowkey.Part(jid)
	for _, key := range slices.Collect(rows.Ascend(written, "")) {
		rows.Delete(key)
		rows.Delete(written + key)
	}
	for _, table := range []string{heads, jobRows, opens, steps} {
		rows.Delete(table + jid)
	}
}

// putAboutOther writes a row about another job, which goes when the job from does.
func putAboutOther(rows *projections.Rows, from, key string, value any) {
	rows.Put(key, value)
	rows.Put(aboutOthers+rowkey.Part(from)+key, nil)
}
