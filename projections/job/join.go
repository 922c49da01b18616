package job

import (
	"iter"

	"jobledger/internal/storage/rows/rowindex"
	"jobledger/internal/storage/rows/rowkey"
)

// scanner is what a search needs of the rows.
type scanner interface {
	rowindex.Rows
	Get(key string, into any) bool
	Ascend(prefix, from string) iter.Seq[string]
}

type seeker = rowindex.Seeker

// anyOf seeks among the jobs that have one of the terms.
func anyOf(rows scanner, terms ...term) seeker {
	ranges := make([]rowindex.Range, len(terms))
	for i, t := range terms {
		ranges[i].Prefix = t.prefix()
	}
	return rowindex.AnyOf(rows, ranges)
}

// during seeks among the jobs of some minions, each in a time of its own.
func during(rows scanner, tenures []Tenure) seeker {
	ranges := make([]rowindex.Range, len(tenures))
	for i, t := range tenures {
		ranges[i] = rowindex.Range{Prefix: term{byMinion, t.Minion}.prefix(), Floor: rowkey.Time(t.From)}
		if !t.Until.IsZero() {
			ranges[i].Below = rowkey.Time(t.Until)
		}
	}
	return rowindex.AnyOf(rows, ranges)
}

// filtered seeks among the jobs of another seeker that pass a test.
func filtered(all seeker, keep func(jid string) bool) seeker {
	return rowindex.Filtered(all, func(at string) bool { return keep(at[rowkey.Width:]) })
}
