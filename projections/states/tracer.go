package states

import (
	"iter"
	"slices"

	"jobledger/internal/result"
	"jobledger/projections"
)

// A tracer follows many findings back through the same runs. It decodes each run once, and
// searches no report, so its cost for one finding does not grow with the size of the runs.
type tracer struct {
	*reader
	runs    map[[2]string]tracedRun // by minion and position
	indexes map[string]*result.ReportIndex
}

// A tracedRun has the digests of a run's reports and of its revision.
type tracedRun struct {
	reports  []string
	revision string
}

const maxTracedRuns = 100_000

func newTracer(rows *projections.Rows) *tracer {
	return &tracer{newReader(rows), map[[2]string]tracedRun{}, map[string]*result.ReportIndex{}}
}

func (t *tracer) traced(minion, at string) tracedRun {
	run, ok := t.runs[[2]string{minion, at}]
	if !ok {
		row := t.run(minion, at)
		run.revision = row.Revision
		for _, p := range row.Parts {
			run.reports = append(run.reports, p.Report)
		}
		if len(t.runs) == maxTracedRuns {
			clear(t.runs)
		}
		t.runs[[2]string{minion, at}] = run
	}
	return run
}

func (t *tracer) ref(minion, at string) RunRef { return t.refTo(at, t.traced(minion, at).revision) }

// history yields a minion's reports from below a position, newest first, with their positions.
func (t *tracer) history(minion, below string) iter.Seq2[string, *result.ReportIndex] {
	return func(yield func(string, *result.ReportIndex) bool) {
		for at := range t.rows.Descend(runsOf(minion), below) {
			for _, digest := range slices.Backward(t.traced(minion, at).reports) {
				if !yield(at, remember(t.indexes, digest, func() *result.ReportIndex { return t.report(digest).Index() })) {
					return
				}
			}
		}
	}
}
