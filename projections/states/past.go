package states

import (
	"maps"
	"slices"

	"jobledger/internal/result"
	"jobledger/internal/storage/rows/rowcodec"
	"jobledger/internal/storage/rows/rowindex"
	"jobledger/internal/storage/rows/rowkey"
	"jobledger/projections"
)

// A lens shows the view at a past moment. It hides the runs and changes that came later, and adds up
// a minion's standing and its window from the rest. An intent stays as it is judged today, and a
// trimmed return that a fuller copy has replaced counts from when that came.
type lens struct {
	*projections.Moment
	*reader // of the runs that are left
}

func newLens(m *projections.Moment) projections.Lens { return lens{m, newReader(m.Then)} }

func (l lens) Row(key string, today []byte) any {
	if today == nil && key[:1] != findings {
		return nil
	}
	var since uint64
	switch table, rest := key[:1], key[1:]; table {
	case blobs, values: // nothing leads to a later one
	case runs, plays, troubled:
		since = rowcodec.Leading(today)
	case changes, terms:
		since = rowkey.ParseSeq(key[len(key)-rowkey.Width:])
	case calls:
		var row callRow
		if l.Today.Get(key, &row) && row.Named > l.Seq {
			row.User = ""
		}
		return &row
	case standings:
		return l.Remember(key, func() any { return l.standing(rest) })
	case findings:
		return l.Remember(key, func() any { return l.findings(rest, l.lastRun(rest)).orNone() })
	case windows:
		return l.Remember(key, func() any { return l.window(rest) })
	default:
		l.Unknown(key)
	}
	if since > l.Seq {
		return nil
	}
	return today
}

func (l lens) Range(prefix string) (end string, extra []string) {
	switch prefix[:1] {
	case runs, plays, changes, terms: // these are scanned only from their times on
		return l.End(), nil
	case findings:
		l.Unknown(prefix)
	}
	return "", nil
}

func (l lens) standing(minion string) any {
	last := l.lastRun(minion)
	if last == "" {
		return nil
	}
	all := l.findings(minion, last)
	l.Remember(findings+minion, all.orNone)
	return &standingRow{Standing{tally(all.Failing), tally(all.Drifted)}, last}
}

func (r findingsRow) orNone() any {
	if r.Failing == nil && r.Drifted == nil {
		return nil
	}
	return &r
}

// findings returns those that no run through the last has ended. It reads only the runs that
// have found something, and those after them until that has ended, so calm runs cost nothing.
func (l lens) findings(minion, last string) (all findingsRow) {
	newest := l.run(minion, last) // while its row is at hand
	found := map[string]string{}  // of equal reports, the last has all the effect
	for key := range l.Then.Ascend(troubledOf(minion), "") {
		report, at := rowkey.Cut(key)
		found[report] = at
	}
	if len(found) == 0 {
		return all
	}
	// The last run ends most, and neither the order nor the run that found them is needed for that.
	maps.DeleteFunc(found, func(report, at string) bool {
		var left findingsRow
		left.apply(l.report(report), at, "")
		return at != last && !l.outlasts(&left, newest)
	})
	for _, at := range slices.Compact(slices.Sorted(maps.Values(found))) {
		var left findingsRow
		run := l.run(minion, at)
		for _, p := range run.Parts {
			left.apply(l.report(p.Report), at, run.Service)
		}
		for later := range l.Then.Ascend(runsOf(minion), rowindex.After(at)) {
			if !l.outlasts(&left, l.run(minion, later)) {
				break
			}
		}
		all.Failing, all.Drifted = append(all.Failing, left.Failing...), append(all.Drifted, left.Drifted...)
	}
	return all
}

// outlasts drops the findings that a later run has ended, and reports whether any are left.
func (l lens) outlasts(left *findingsRow, later runRow) bool {
	for _, p := range later.Parts {
		left.end(l.report(p.Report))
	}
	return len(left.Failing)+len(left.Drifted) > 0
}

// window is [folder.refillWindow] that does not read a minion's whole history. Today's window
// has all runs of a call unless it is full of them, so only such calls are looked for.
func (l lens) window(minion string) any {
	var today, w window
	l.Today.Get(windows+minion, &today)
	full, added := today.full(), map[string]bool{}
	add := func(at string) {
		if !added[at] {
			l.addRun(&w, minion, at)
		}
		added[at] = true
	}
	if len(full) > 0 {
		for at := range l.Then.Descend(runsOf(minion), "") {
			add(at)
			if !slices.ContainsFunc(full, func(s share) bool { return !w.isFull(s) }) {
				break
			}
		}
	}
	end := l.End()
	for _, r := range today {
		if end == "" || r.At < end {
			add(r.position())
		}
	}
	if len(w) == 0 {
		return nil
	}
	return &w
}

// A share is the runs that compete for places in a window: those of one call, or with none all that are as Complete.
type share struct {
	call           string
	test, complete bool
}

func (w window) isFull(s share) bool {
	var alike, all int
	for _, r := range w {
		if r.Complete == s.complete {
			all++
		}
		if r.share() == s {
			alike++
		}
	}
	return alike == recentRuns || all == windowRuns
}

func (r recent) share() share { return share{r.Call, r.Test, r.Complete} }

// full returns the shares of which the window may have left runs out.
func (w window) full() (shares []share) {
	for _, r := range w {
		for _, s := range []share{r.share(), {complete: r.Complete}} {
			if !slices.Contains(shares, s) && w.isFull(s) {
				shares = append(shares, s)
			}
		}
	}
	return shares
}

func hasFindings(r *result.Report) bool { return r.Failures != nil || r.Drifted != nil }
