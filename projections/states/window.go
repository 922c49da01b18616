package states

import (
	"slices"
	"strings"

	"jobledger/internal/result"
	"jobledger/internal/storage/rows/rowcodec"
)

// A window holds a minion's latest runs in one row, newest first, so that those of a whole fleet can be read at
// once. It has up to recentRuns of each call, and windowRuns each of the complete runs and of the others,
// so that neither a frequent call nor many single ones push the highstates out.
type window []recent

const recentRuns, windowRuns = 10, 40

// A recent is a part of a run, with what a list of states needs of its report. Its Report is left out.
type recent struct {
	part
	// At is the run's position, and then the part's place in it.
	At, Call, Playbook string
	// A run that is Whole lists all states that the minion has from its Playbook, or from Salt.
	Test, Quiet, Complete, Whole bool
	Failed                       []int
}

func (w *window) Fields(c *rowcodec.Coder) {
	rowcodec.List(c, (*[]recent)(w), func(c *rowcodec.Coder, r *recent) {
		partFields(c, &r.part)
		rowcodec.Text(c, &r.At)
		rowcodec.Text(c, &r.Call)
		rowcodec.Text(c, &r.Playbook)
		rowcodec.Flags(c, &r.Test, &r.Quiet, &r.Complete, &r.Whole)
		rowcodec.List(c, &r.Failed, rowcodec.Count)
	})
}

func (r recent) position() string { return r.At[:len(r.At)-placeWidth] }

const placeWidth = 3

// add puts a part in its place, unless it ran nothing or is too old.
func (w *window) add(at string, place int, p part, report *result.Report, names roster) {
	if len(names) == 0 && !report.Quiet {
		return
	}
	r := recent{part: p, At: at + string([]byte{0, byte(place >> 8), byte(place)}), Call: report.Call, Playbook: report.Playbook, Test: report.Test, Quiet: report.Quiet, Complete: report.Complete}
	r.Report, r.Whole = "", report.Complete && report.Env == "" && report.Stop == 0 && !report.Quiet
	for _, f := range report.Failures {
		if slot, ok := names.slot(f.StateName()); ok {
			r.Failed = append(r.Failed, slot)
		}
	}
	i, _ := slices.BinarySearchFunc(*w, r.At, func(other recent, at string) int { return strings.Compare(at, other.At) })
	var alike, kept int
	*w = slices.DeleteFunc(slices.Insert(*w, i, r), func(other recent) bool {
		if other.Complete != r.Complete {
			return false
		} else if other.Call == r.Call && other.Test == r.Test {
			alike++
			if alike > recentRuns {
				return true
			}
		}
		kept++
		return kept > windowRuns
	})
}

func (f folder) addToWindow(minion, at string, run runRow, reports []result.ReportedRun) {
	w := rowAt[window](f.rows, windows+minion)
	for i, p := range run.Parts {
		w.add(at, i, p, &reports[i].Report, f.roster(p.Roster))
	}
	f.putWindow(minion, w)
}

func (f folder) putWindow(minion string, w window) {
	if len(w) > 0 {
		f.rows.Put(windows+minion, &w)
	} else {
		f.rows.Delete(windows + minion)
	}
}

// removeFromWindow has nothing to do for a run that is not in it, as those that expire mostly are not.
func (f folder) removeFromWindow(minion, at string) {
	w := rowAt[window](f.rows, windows+minion)
	if slices.ContainsFunc(w, func(r recent) bool { return r.position() == at }) {
		f.torn[minion] = true
	}
}

func (f folder) refillWindow(minion string) {
	var w window
	for at := range f.rows.Descend(runsOf(minion), "") {
		if len(w) == 2*windowRuns {
			break
		}
		f.addRun(&w, minion, at)
	}
	f.putWindow(minion, w)
}

func (r *reader) addRun(w *window, minion, at string) {
	for i, p := range r.run(minion, at).Parts {
		w.add(at, i, p, r.report(p.Report), r.roster(p.Roster))
	}
}

// flaps reports whether a state's verdicts in its recent runs show that it changes
// in most of them, or keeps going between pass and fail.
func flaps(verdicts []result.Verdict) bool {
	const least = 3
	var changed, turns int
	for i, v := range verdicts {
		if v == result.Changed {
			changed++
		}
		if i > 0 && (v == result.Failed) != (verdicts[i-1] == result.Failed) {
			turns++
		}
	}
	return changed >= least && 2*changed > len(verdicts) || turns >= least
}
