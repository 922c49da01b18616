package states

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"jobledger/internal/result"
	"jobledger/internal/storage/rows/rowcodec"
	"jobledger/internal/storage/rows/rowkey"
	"jobledger/projections"
)

// A RunRef names a state run. The zero value is none.
type RunRef struct {
	JID  string
	Time time.Time
	// A [Tally] leaves the Revision out.
	Revision result.Revision
}

func refAt(position string) RunRef {
	return RunRef{JID: position[rowkey.Width:], Time: rowkey.ParseTime(position)}
}

// A Standing counts the states of one minion that are Failing, and those that have Drifted.
type Standing struct{ Failing, Drifted []Tally }

// A Tally counts those that a rollout's step for one Service has left, or with none those of all other runs.
type Tally struct {
	Service string
	Count   int
	// State is the one to look at first, and Run the last in which it was so. If a run
	// failed as a whole, there is no State, and Message says why.
	State, Message string
	Run            RunRef
	// Tasks is how many of the Count are Ansible's.
	Tasks int
}

// standingRow is small, so that the whole fleet's can be read at once.
type standingRow struct {
	Standing
	// Last is the position of the minion's latest run.
	Last string
}

func (r *standingRow) Fields(c *rowcodec.Coder) {
	rowcodec.Text(c, &r.Last)
	for _, tallies := range []*[]Tally{&r.Failing, &r.Drifted} {
		rowcodec.List(c, tallies, func(c *rowcodec.Coder, t *Tally) {
			for _, text := range []*string{&t.Service, &t.State, &t.Message, &t.Run.JID} {
				rowcodec.Text(c, text)
			}
			rowcodec.Int(c, &t.Count)
			rowcodec.Int(c, &t.Tasks)
			rowcodec.Time(c, &t.Run.Time)
		})
	}
}

func (s Standing) clean() bool { return s.Failing == nil && s.Drifted == nil }

// A finding stands until a later run covers it. At is the position of the run that made it.
type finding struct {
	result.Finding
	At, Service string
}

// findingsRow is a minion's standing in full. A clean minion has none.
type findingsRow struct{ Failing, Drifted []finding }

func (r *findingsRow) Fields(c *rowcodec.Coder) {
	for _, list := range []*[]finding{&r.Failing, &r.Drifted} {
		rowcodec.List(c, list, func(c *rowcodec.Coder, f *finding) {
			findingFields(c, &f.Finding)
			rowcodec.Text(c, &f.At)
			rowcodec.Text(c, &f.Service)
		})
	}
}

func findingsOf(rows *projections.Rows, minion string, s standingRow) (all findingsRow) {
	if !s.clean() {
		rows.Get(findings+minion, &all)
	}
	return all
}

// apply adds the next run. What that does is for [result.Report] to say.
func (r *findingsRow) apply(report *result.Report, at, service string) {
	r.end(report)
	for _, f := range report.Failures {
		r.Failing = append(r.Failing, finding{f, at, service})
	}
	for _, f := range report.Drifted {
		r.Drifted = append(r.Drifted, finding{f, at, service})
	}
}

// end drops what a later run has replaced.
func (r *findingsRow) end(later *result.Report) {
	r.Failing = slices.DeleteFunc(r.Failing, func(f finding) bool { return later.Settles(f.Finding) })
	r.Drifted = slices.DeleteFunc(r.Drifted, func(f finding) bool { return later.Covers(f.Finding) })
}

// putStanding replaces the standing before. A minion without a last run has none.
func putStanding(rows *projections.Rows, minion, last string, before standingRow, all findingsRow) {
	row := standingRow{Standing{tally(all.Failing), tally(all.Drifted)}, last}
	if !row.clean() {
		rows.Put(findings+minion, &all)
	} else if !before.clean() {
		rows.Delete(findings + minion)
	}
	if last == "" {
		rows.Delete(standings + minion)
	} else {
		rows.Put(standings+minion, &row)
	}
}

func tally(all []finding) (tallies []Tally) {
	for _, f := range byBlame(all) {
		i := slices.IndexFunc(tallies, func(t Tally) bool { return t.Service == f.Service })
		if i < 0 {
			i, tallies = len(tallies), append(tallies, Tally{Service: f.Service, State: result.Truncate(f.State), Message: f.Message, Run: refAt(f.At)})
		}
		tallies[i].Count++
		if f.Playbook != "" {
			tallies[i].Tasks++
		}
	}
	return tallies
}

// byBlame puts the findings last that are only another's fault.
func byBlame(all []finding) []finding {
	rank := map[bool]int{true: 1}
	return slices.SortedStableFunc(slices.Values(all), func(a, b finding) int { return cmp.Compare(rank[a.Blocked], rank[b.Blocked]) })
}

// Standings returns those of all minions on which anything is failing or has drifted.
func Standings(ctx context.Context, store *projections.Store) (all map[string]Standing, err error) {
	err = store.Read(ctx, View, func(rows *projections.Rows) {
		all = maps.Collect(projections.Across(rows, rows.Candidates(standings, "", rows.Sees), readUnclean))
	})
	return all, err
}

// StandingsOf is [Standings] for some minions.
func StandingsOf(ctx context.Context, store *projections.Store, minions []string) (all map[string]Standing, err error) {
	err = store.Read(ctx, View, func(rows *projections.Rows) {
		all = maps.Collect(projections.Across(rows, slices.Values(minions), readUnclean))
	})
	return all, err
}

func readUnclean(rows *projections.Rows) projections.Reader[Standing] {
	return func(minion string) (Standing, bool) {
		row := rowAt[standingRow](rows, standings+minion)
		return row.Standing, !row.clean()
	}
}
