// Package states is the view of how each minion stands, state by state and across runs, and of what has changed.
//
// A run is kept as a reference to its [result.Report], which all runs that went alike share.
// A minion's standing is what its reports add up to, in the order of their times, so
// imports may come in any order and any run can be taken out again.
package states

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"jobledger/internal/result"
	"jobledger/internal/storage/rows/rowcodec"
	"jobledger/internal/storage/rows/rowkey"
	"jobledger/ledger"
	"jobledger/projections"
	"jobledger/subjects"
)

// View is the states view, for [projections.Open].
var View = projections.View{Name: "states", Version: 4, Fold: fold, Past: newLens}

// The tables of the view. The first five grow with the number of runs, and the next three with the changes.
const (
	calls    = "c" // jid → callRow
	returns  = "j" // jid, minion → returnRow
	runs     = "r" // minion, time, jid → runRow
	plays    = "p" // minion, playbook, time, jid of one of Ansible's runs → its sequence
	troubled = "u" // minion, report, time, jid of a run with findings → its sequence

	changes = "x" // position → changesRow
	terms   = "t" // field, value, position of a changesRow
	values  = "v" // field, value

	blobs    = "b" // digest → a report, a skeleton, a roster or a revision
	blobUses = "n" // digest → count

	standings = "s" // minion → standingRow
	findings  = "f" // minion → findingsRow
	windows   = "w" // minion → window
)

// callRow is what a job's publish tells of returns that do not echo it.
type callRow struct {
	Call          result.Call
	Service, User string
	// Time is that of the publish, which no return precedes.
	Time time.Time
	// Named is the sequence of the publish that gave the User.
	Named uint64
}

func (r *callRow) Fields(c *rowcodec.Coder) {
	rowcodec.Text(c, &r.Call.Name)
	rowcodec.List(c, &r.Call.Sources, rowcodec.Text)
	rowcodec.Flags(c, &r.Call.Complete, &r.Call.Partial, &r.Call.Test, &r.Call.Mock, &r.Call.Terse, &r.Call.Inline)
	for _, text := range []*string{&r.Call.Env, &r.Call.Given, &r.Service, &r.User} {
		rowcodec.Text(c, text)
	}
	rowcodec.Time(c, &r.Time)
	rowcodec.Int(c, &r.Named)
}

// returnRow finds a job's run on one minion.
type returnRow struct {
	Micros   int64
	Fullness result.Fullness
}

func (r *returnRow) Fields(c *rowcodec.Coder) {
	rowcodec.Int(c, &r.Micros)
	rowcodec.Int(c, &r.Fullness)
}

// position sorts a minion's runs by their time.
func (r returnRow) position(jid string) string { return rowkey.Time(time.UnixMicro(r.Micros)) + jid }

func runsOf(minion string) string { return runs + rowkey.Part(minion) }

// runsOfPlaybook is the prefix under which the runs of a playbook are. For none, it has all runs.
func runsOfPlaybook(minion, playbook string) string {
	if playbook == "" {
		return runsOf(minion)
	}
	return plays + rowkey.Part(minion) + rowkey.Part(playbook)
}

func troubledOf(minion string) string { return troubled + rowkey.Part(minion) }

func troubledKey(minion string, p part, at string) string {
	return troubledOf(minion) + rowkey.Part(p.Report) + at
}

func returnsOf(jid string) string { return returns + rowkey.Part(jid) }

// rowAt returns the row at a key, or the zero value if there is none.
func rowAt[T any](rows *projections.Rows, key string) (row T) {
	rows.Get(key, &row)
	return row
}

// A folder applies one event.
type folder struct {
	*reader
	// stale holds the standings that must be added up anew, and torn the minions whose window must be filled anew.
	stale map[lane]bool
	torn  map[string]bool
}

// A lane is the runs of one playbook on one minion, or with none those of Salt. No other run bears on what they find.
type lane struct{ minion, playbook string }

func fold(rows *projections.Rows, e ledger.Event) {
	f := folder{newReader(rows), map[lane]bool{}, map[string]bool{}}
	e = rows.Dated(e)
	switch p := e.Payload(); {
	case e.Kind.Removes():
		for _, jid := range p.Removal().JIDs {
			f.removeJob(jid)
		}
	case p.IsSlice(e.JID), p.Wrapped(), result.OnMaster(p.Function()):
	case e.Kind == subjects.Publish:
		f.publish(e)
	case e.Kind == subjects.Return:
		f.addReturn(e)
	}
	for l := range f.stale { // each has findings of its own, so their order does not matter
		f.addUp(l)
	}
	for minion := range f.torn {
		f.refillWindow(minion)
	}
}

func (f folder) publish(e ledger.Event) {
	p := e.Payload()
	var row callRow
	call := p.StateCall()
	if call.Name == "" {
		return
	} else if !f.rows.Get(calls+e.JID, &row) {
		row.Call = call
	}
	if row.Service == "" { // the bus's copy lacks the metadata
		row.Service = result.RolloutOf(p.Metadata).Service
	}
	if row.User == "" {
		row.User, row.Named = result.Truncate(p.User), e.Seq
	}
	if row.Time.IsZero() && !projections.Ahead(e) {
		row.Time = projections.TimeOf(e)
	}
	f.rows.Put(calls+e.JID, &row)
}

func (f folder) addReturn(e ledger.Event) {
	p := e.Payload()
	if !p.Judge().TriedStates() {
		return
	}
	var known returnRow
	if f.rows.Get(returnsOf(e.JID)+e.Minion, &known) {
		if !p.Fullness().Replaces(known.Fullness) {
			return
		}
		f.removeRun(e.JID, e.Minion, known)
	}
	published := rowAt[callRow](f.rows, calls+e.JID)
	reports := p.Judge().Reports(e.Minion, published.Call)
	if reports == nil { // only the publish shows that it was mocked or mistyped
		return
	}
	run := runRow{Seq: e.Seq, Service: cmp.Or(result.RolloutOf(p.Metadata).Service, published.Service)}
	for _, r := range reports {
		run.Parts = append(run.Parts, f.holdPart(r))
	}
	run.Revision = holdRevision(f.rows, p.Revision())
	row := returnRow{max(projections.TimeOf(e).UnixMicro(), published.Time.UnixMicro()), p.Fullness()}
	at := row.position(e.JID)
	f.addChanges(e, at, run, reports)
	f.rows.Put(returnsOf(e.JID)+e.Minion, &row)
	f.rows.Put(runsOf(e.Minion)+at, &run)
	l := lane{e.Minion, reports[0].Playbook}
	if l.playbook != "" {
		f.rows.Put(runsOfPlaybook(l.minion, l.playbook)+at, new(rowcodec.Seq(e.Seq)))
	}
	for i, p := range run.Parts {
		if hasFindings(&reports[i].Report) {
			f.rows.Put(troubledKey(e.Minion, p, at), new(rowcodec.Seq(e.Seq)))
		}
	}
	f.addToWindow(e.Minion, at, run, reports)

	standing := rowAt[standingRow](f.rows, standings+e.Minion)
	if at > standing.Last && len(f.stale) == 0 {
		all := findingsOf(f.rows, e.Minion, standing)
		for i := range reports {
			all.apply(&reports[i].Report, at, run.Service)
		}
		putStanding(f.rows, e.Minion, at, standing, all)
	} else {
		f.noteChange(l, at, run)
		f.rejudgeAfter(l, at, run)
	}
}

func (f folder) removeJob(jid string) {
	for _, minion := range slices.Collect(f.rows.Ascend(returnsOf(jid), "")) {
		f.removeRun(jid, minion, rowAt[returnRow](f.rows, returnsOf(jid)+minion))
	}
	if f.rows.Get(calls+jid, nil) {
		f.rows.Delete(calls + jid)
	}
}

func (f folder) removeRun(jid, minion string, row returnRow) {
	at := row.position(jid)
	run := f.run(minion, at)
	f.rows.Delete(runsOf(minion) + at)
	f.rows.Delete(returnsOf(jid) + minion)
	l := f.laneOf(minion, run)
	if l.playbook != "" {
		f.rows.Delete(runsOfPlaybook(minion, l.playbook) + at)
	}
	f.noteChange(l, at, run)
	f.rejudgeAfter(l, at, run)
	f.removeChanges(at, run)
	f.removeFromWindow(minion, at)
	for _, p := range run.Parts {
		if hasFindings(f.report(p.Report)) {
			f.rows.Delete(troubledKey(minion, p, at))
		}
	}
	run.release(f.rows)
}

// noteChange is for a run that has come or gone out of turn. It makes no difference
// if a later run has reset the standing, or has said just the same.
func (f folder) noteChange(l lane, at string, run runRow) {
	if f.stale[l] {
		return
	}
	unsaid := slices.Clone(run.Parts)
	for _, later := range f.after(l, at) {
		for _, p := range later.Parts {
			unsaid = slices.DeleteFunc(unsaid, func(own part) bool { return own.Report == p.Report })
			if len(unsaid) == 0 || f.report(p.Report).Resets() {
				return
			}
		}
	}
	f.stale[l] = true
}

// addUp makes a lane's part of its minion's standing from its runs, back to the last that reset it.
func (f folder) addUp(l lane) {
	var counted []entry
	said := map[string]bool{}
	for e := range f.history(l, "") {
		if !said[e.Report] { // of equal reports, the last has all the effect
			said[e.Report], counted = true, append(counted, e)
		}
		if e.report.Resets() {
			break
		}
	}
	before := rowAt[standingRow](f.rows, standings+l.minion)
	all := findingsOf(f.rows, l.minion, before)
	var own findingsRow
	for _, e := range slices.Backward(counted) {
		own.apply(e.report, e.at, e.service)
	}
	replace := func(old, fresh []finding) []finding {
		others := slices.DeleteFunc(old, func(f finding) bool { return f.Playbook == l.playbook })
		return slices.SortedStableFunc(slices.Values(append(others, fresh...)), func(a, b finding) int { return strings.Compare(a.At, b.At) })
	}
	all = findingsRow{replace(all.Failing, own.Failing), replace(all.Drifted, own.Drifted)}
	putStanding(f.rows, l.minion, f.lastRun(l.minion), before, all)
}
