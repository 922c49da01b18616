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
	total(rows, n, jobRow{})
	listed := map[term]bool{}
	if h := new(head); rows.Get(heads+jid, h) {
		listed = h.terms()
		listed[term{byStatus, string(n.Counts.status())}] = true
	}
	prefix := pairKey(standings, jid, "")
	for _, minion := range slices.Collect(rows.Ascend(prefix, "")) {
		var st standing
		rows.Get(prefix+minion, &st)
		if st.Verdict != "" {
			listed[term{byMinion, minion}] = true
			countJob(rows, minion, st.Real, -1)
			untrackMinion(rows, jid, minion, st)
		}
		rows.Delete(prefix + minion)
	}
	for t := range listed {
		rows.Delete(t.prefix() + position(n.Time, jid))
		retire(rows, t)
	}
	lent := loans + rowkey.Part(jid)
	for _, key := range slices.Collect(rows.Ascend(lent, "")) {
		rows.Delete(key)
		rows.Delete(lent + key)
	}
	for _, table := range []string{heads, jobRows, opens, steps} {
		rows.Delete(table + jid)
	}
}

// lend writes a row about another job, which goes when the job from does.
func lend(rows *projections.Rows, from, key string, value any) {
	rows.Put(key, value)
	rows.Put(loans+rowkey.Part(from)+key, nil)
}
