package states

import (
	"iter"
	"math"
	"slices"

	"jobledger/internal/result"
	"jobledger/internal/storage/rows/rowcodec"
	"jobledger/internal/storage/rows/rowindex"
	"jobledger/projections"
)

// runRow is one return that ran states.
type runRow struct {
	Parts []part
	// Service is set if the run was a step of a rollout, and Revision to a digest if that is known.
	Service, Revision string
	// Seq is that of its event. It is stored first, so that the past can read it alone.
	Seq uint64
}

func (r *runRow) Fields(c *rowcodec.Coder) {
	rowcodec.Int(c, &r.Seq)
	rowcodec.Text(c, &r.Service)
	rowcodec.Text(c, &r.Revision)
	rowcodec.List(c, &r.Parts, partFields)
}

// A part is what one function of a return has run.
type part struct {
	// Report and Roster are digests.
	Report, Roster string
	// Changed has the slots of the states that passed with changes.
	Changed []int
	// Slow has the slowest state first.
	Slow []timing
}

type timing struct{ Slot, Millis int }

func partFields(c *rowcodec.Coder, p *part) {
	rowcodec.Text(c, &p.Report)
	rowcodec.Text(c, &p.Roster)
	rowcodec.List(c, &p.Changed, rowcodec.Count)
	rowcodec.List(c, &p.Slow, func(c *rowcodec.Coder, t *timing) {
		rowcodec.Count(c, &t.Slot)
		rowcodec.Count(c, &t.Millis)
	})
}

// Durations differ in every run, so all of them would cost more than the rest of the view.
// A run keeps those of its leastTimed slowest states, and of up to mostTimed that took slowMillis.
const leastTimed, mostTimed, slowMillis = 4, 50, 500

func (f folder) holdPart(r result.ReportedRun) part {
	names, slots := rosterOf(r.Run)
	p := part{Report: holdReport(f.rows, r.Report), Roster: digestOf(&names)}
	hold(f.rows, p.Roster, &names)
	f.rosters[p.Roster] = names
	if r.Test {
		return p
	}
	millis := make([]float64, len(names))
	for i, s := range r.Run {
		if !s.Skipped {
			millis[slots[i]] += s.Millis
		}
		if !s.Skipped && s.Verdict == result.Changed {
			p.Changed = append(p.Changed, slots[i])
		}
	}
	slices.Sort(p.Changed)
	p.Changed = slices.Compact(p.Changed)
	p.Slow = slowest(millis)
	return p
}

// slowest returns the timings that a run keeps, of those by slot.
func slowest(millis []float64) (kept []timing) {
	for slot, ms := range millis {
		t, at := timing{slot, int(math.Ceil(ms))}, len(kept)
		for at > 0 && kept[at-1].Millis < t.Millis {
			at--
		}
		if ms <= 0 || at >= leastTimed && t.Millis < slowMillis {
			continue
		}
		kept = slices.Insert(kept, at, t)
		if last := len(kept) - 1; last == mostTimed || last >= leastTimed && kept[last].Millis < slowMillis {
			kept = kept[:last]
		}
	}
	return kept
}

// took returns the duration of a state, or else the most that it can have been.
func (p part) took(slot int) (millis int, timed bool) {
	for _, t := range p.Slow {
		millis = t.Millis
		if t.Slot == slot {
			return millis, true
		}
	}
	return millis, false
}

func (r runRow) release(rows *projections.Rows) {
	for _, p := range r.Parts {
		releaseReport(rows, p.Report)
		release(rows, p.Roster, nil)
	}
	if r.Revision != "" {
		release(rows, r.Revision, nil)
	}
}

// A reader reads runs, and remembers what they refer to: a long history has few of those.
type reader struct {
	rows    *projections.Rows
	reports map[string]*result.Report
	rosters map[string]roster
}

func newReader(rows *projections.Rows) *reader {
	return &reader{rows, map[string]*result.Report{}, map[string]roster{}}
}

const maxRemembered = 256

func remember[T any](known map[string]T, digest string, read func() T) T {
	it, ok := known[digest]
	if !ok {
		if len(known) >= maxRemembered {
			clear(known)
		}
		it = read()
		known[digest] = it
	}
	return it
}

func (r *reader) report(digest string) *result.Report {
	return remember(r.reports, digest, func() *result.Report {
		row := rowAt[reportRow](r.rows, blobs+digest)
		row.Skeleton = string(rowAt[skeletonRow](r.rows, blobs+row.Skeleton))
		return (*result.Report)(&row)
	})
}

func (r *reader) roster(digest string) roster {
	return remember(r.rosters, digest, func() roster { return rowAt[roster](r.rows, blobs+digest) })
}

func (r *reader) revision(digest string) result.Revision {
	var row revisionRow
	if digest != "" {
		r.rows.Get(blobs+digest, &row)
	}
	return result.Revision(row)
}

func (r *reader) run(minion, at string) runRow { return rowAt[runRow](r.rows, runsOf(minion)+at) }

// refTo returns the reference to the run at a position, which has the revision of a digest. No position gives none.
func (r *reader) refTo(at, revision string) (ref RunRef) {
	if at != "" {
		ref = refAt(at)
		ref.Revision = r.revision(revision)
	}
	return ref
}

// An entry is one report in a minion's history.
type entry struct {
	part
	at, service, revision string
	report                *result.Report
}

func (r *reader) entry(at string, run runRow, i int) entry {
	return entry{run.Parts[i], at, run.Service, run.Revision, r.report(run.Parts[i].Report)}
}

func (r *reader) laneOf(minion string, run runRow) lane {
	return lane{minion, r.report(run.Parts[0].Report).Playbook}
}

func (r *reader) lastRun(minion string) string {
	for at := range r.rows.Descend(runsOf(minion), "") {
		return at
	}
	return ""
}

// within yields the runs at some positions that are in a lane.
func (r *reader) within(l lane, positions iter.Seq[string]) iter.Seq2[string, runRow] {
	return func(yield func(string, runRow) bool) {
		for at := range positions {
			if run := r.run(l.minion, at); r.laneOf(l.minion, run) == l && !yield(at, run) {
				return
			}
		}
	}
}

// after yields the runs of a lane that follow a position, oldest first.
func (r *reader) after(l lane, at string) iter.Seq2[string, runRow] {
	return r.within(l, r.rows.Ascend(runsOfPlaybook(l.minion, l.playbook), rowindex.After(at)))
}

// history yields the reports of a lane from below a position, newest first.
func (r *reader) history(l lane, below string) iter.Seq[entry] {
	return func(yield func(entry) bool) {
		for at, run := range r.within(l, r.rows.Descend(runsOfPlaybook(l.minion, l.playbook), below)) {
			for i := range slices.Backward(run.Parts) {
				if !yield(r.entry(at, run, i)) {
					return
				}
			}
		}
	}
}

// verdict returns how a state did in a run, or nothing if that did not run it. A
// quiet run lists only the states that did something, and speaks for the others of its call.
func (r *reader) verdict(e entry, name result.StateName, call string) result.Verdict {
	named := func(f result.Finding) bool { return f.StateName() == name }
	slot, listed := r.roster(e.Roster).slot(name)
	switch {
	case !listed && (!e.report.Quiet || e.report.Call != call):
		return ""
	case slices.ContainsFunc(e.report.Failures, named):
		return result.Failed
	case slices.ContainsFunc(e.report.Drifted, named):
		return result.Drifted
	case listed && slices.Contains(e.Changed, slot):
		return result.Changed
	}
	return result.OK
}
