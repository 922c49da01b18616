package job

import (
	"maps"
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
	var listed []term
	if h := new(head); rows.Get(heads+jid, h) {
		listed = slices.AppendSeq(n.Counts.terms(), maps.Keys(h.terms()))
	}
	prefix := pairKey(parts, jid, "")
	for _, minion := range slices.Collect(rows.Ascend(prefix, "")) {
		part := partOf(rows, jid, minion)
		listed = append(listed, part.terms(minion)...)
		countJob(rows, minion, part.presence, -1)
		untrackMinion(rows, jid, minion, part)
		rows.Delete(prefix + minion)
	}
	for _, t := range listed {
		rows.Delete(t.prefix() + position(n.Time, jid))
		dropUnusedValue(rows, t)
	}
	written := aboutOthers + rowkey.Part(jid)
	for _, key := range slices.Collect(rows.Ascend(written, "")) {
		rows.Delete(key)
		rows.Delete(written + key)
	}
	for _, earlier := range []string{pairKey(earlierHeads, jid, ""), pairKey(earlierParts, jid, "")} {
		for _, rest := range slices.Collect(rows.Ascend(earlier, "")) {
			rows.Delete(earlier + rest)
		}
	}
	if pivot := n.pivot(); pivot != noPivot {
		rows.Delete(spanKey(pivot, jid))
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
