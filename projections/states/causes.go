package states

import (
	"cmp"
	"context"
	"slices"
	"time"

	"jobledger/internal/result"
	"jobledger/internal/storage/rows/rowkey"
	"jobledger/projections"
)

// A Finding is a state that is failing or has drifted, or with no State a call, of this Name,
// that failed as a whole. In Message, placeholders such as <minion> and <time> stand for
// what differs between minions and runs.
type Finding struct {
	State, Function, Name, Source, Message string
	// Playbook is set if Ansible has found it.
	Playbook string
	// Run is the last in which it was so.
	Run RunRef
}

func (r *tracer) finding(minion string, f finding) Finding {
	return Finding{f.State, f.Function, f.Name, f.Source, f.Message, f.Playbook, r.ref(minion, f.At)}
}

// A Regression is a failure, and when it began. Runs that left the state out, or
// only tested it, count for nothing.
type Regression struct {
	Finding
	// FirstFailed is the first run of those in a row in which it failed. For a call, those
	// are the runs with the same error.
	FirstFailed RunRef
	// LastPassed is the last run in which it passed, if there was one.
	LastPassed RunRef
}

// A Diagnosis is one minion's standing in full.
type Diagnosis struct {
	Standing Standing
	Failing  []Regression
	Drifted  []Finding
}

// Diagnose returns what is wrong with a minion's states, and since when.
func Diagnose(ctx context.Context, store *projections.Store, minion string) (d Diagnosis, err error) {
	err = store.Read(ctx, View, func(rows *projections.Rows) {
		row := rowAt[standingRow](rows, standings+minion)
		r, all := newTracer(rows), findingsOf(rows, minion, row)
		d = Diagnosis{Standing: row.Standing, Failing: r.trace(minion, byBlame(all.Failing))}
		for _, f := range all.Drifted {
			d.Drifted = append(d.Drifted, r.finding(minion, f))
		}
	})
	return d, err
}

// trace walks back through a minion's runs until each failure has last passed.
func (r *tracer) trace(minion string, failing []finding) []Regression {
	traced, began := make([]Regression, len(failing)), make([]bool, len(failing))
	for i, f := range failing {
		traced[i].Finding = r.finding(minion, f)
	}
	left := len(failing)
	for at, index := range r.history(minion, "") {
		for i, f := range failing {
			if traced[i].LastPassed.JID != "" {
				continue
			}
			report := index.About(f.Finding)
			switch earlier, failed := report.Failure(f.Finding); {
			case failed && !began[i] && (f.State != "" || earlier.Message == f.Message):
				traced[i].FirstFailed = r.ref(minion, at)
			case !failed && report.Passes(f.Finding):
				traced[i].LastPassed = r.ref(minion, at)
				left--
			case failed || report.Settles(f.Finding):
				began[i] = true
			}
		}
		if left == 0 {
			break
		}
	}
	return traced
}

// A Cause is what the failures have in common that one fix would end, and the Minions that have it.
type Cause struct {
	State, Function, Message string
	Minions                  []string
	// Since is the earliest time from which one of them has had it in every run of that state.
	Since time.Time
	// FirstFailed is the run at that time, on the minion First. LastPassed is the last before it in
	// which the state passed there, if there was one.
	First                   string
	FirstFailed, LastPassed RunRef

	finding result.Finding
	began   string
}

// Causes groups some minions by what is failing on them, the widest cause first.
// A state that failed only because another did is no cause.
func Causes(ctx context.Context, store *projections.Store, minions []string) (causes []Cause, err error) {
	err = store.Read(ctx, View, func(rows *projections.Rows) {
		causes = nil
		r, places := newTracer(rows), map[result.Cause]int{}
		for _, minion := range minions {
			var row standingRow
			if !rows.Get(standings+minion, &row) || row.Failing == nil {
				continue
			}
			for _, f := range toBlame(findingsOf(rows, minion, row).Failing) {
				cause := f.Cause(minion)
				i, ok := places[cause]
				if !ok {
					i, places[cause] = len(causes), len(causes)
					causes = append(causes, Cause{State: cause.State, Function: cause.Function, Message: cause.Message})
				}
				causes[i].add(r, minion, f.Finding)
			}
		}
		causes = joinNamed(causes, places)
		for i := range causes {
			causes[i].blame(r)
		}
	})
	slices.SortStableFunc(causes, func(a, b Cause) int { return cmp.Compare(len(b.Minions), len(a.Minions)) })
	return causes, err
}

// toBlame leaves out the failures that are only another's fault, unless there are no others.
func toBlame(failing []finding) []finding {
	if own := slices.DeleteFunc(slices.Clone(failing), func(f finding) bool { return f.Blocked }); len(own) > 0 {
		return own
	}
	return failing
}

// joinNamed joins the cause of a minion that others name in theirs, as all do that cannot reach db01.
func joinNamed(causes []Cause, places map[result.Cause]int) []Cause {
	for i, c := range causes {
		named := result.Cause{State: c.State, Function: c.Function, Message: c.Message}.Naming(c.Minions[0])
		if j, ok := places[named]; ok && j != i && len(c.Minions) == 1 {
			causes[j].Minions, causes[i].Minions = append(causes[j].Minions, c.Minions[0]), nil
			slices.Sort(causes[j].Minions)
			causes[j].date(c.First, c.finding, c.began)
		}
	}
	return slices.DeleteFunc(causes, func(c Cause) bool { return c.Minions == nil })
}

func (c *Cause) add(r *tracer, minion string, f result.Finding) {
	c.Minions = once(c.Minions, minion)
	// Few can have begun earlier than another, and one look at that time tells which.
	if c.began == "" || r.streak(minion, f, c.began[:rowkey.Width], 1) != "" {
		c.date(minion, f, r.streak(minion, f, "", -1))
	}
}

// date makes a minion the first to have the cause, if it began there before it did on the others.
func (c *Cause) date(minion string, f result.Finding, began string) {
	if began != "" && (c.began == "" || began < c.began) {
		c.First, c.finding, c.began, c.Since = minion, f, began, rowkey.ParseTime(began)
	}
}

func (c *Cause) blame(r *tracer) {
	c.FirstFailed = r.ref(c.First, c.began)
	for at, index := range r.history(c.First, c.began) {
		report := index.About(c.finding)
		if _, failed := report.Failure(c.finding); !failed && report.Passes(c.finding) {
			c.LastPassed = r.ref(c.First, at)
			return
		}
	}
}

// streak walks back from below a position, over at most so many runs in a row that have a failure
// for the same cause. It returns the position of the earliest, if there is one. A run in which
// a failed requisite kept the state from running does not interrupt them.
func (r *tracer) streak(minion string, f result.Finding, below string, most int) (began string) {
	for at, index := range r.history(minion, below) {
		report := index.About(f)
		if earlier, failed := report.Failure(f); failed && earlier.Cause(minion) == f.Cause(minion) {
			began, most = at, most-1
		} else if report.Settles(f) && (!earlier.Blocked || f.Blocked) {
			break
		}
		if most == 0 {
			break
		}
	}
	return began
}
