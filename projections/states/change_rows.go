package states

import (
	"iter"
	"slices"
	"strings"

	"jobledger/internal/result"
	"jobledger/internal/storage/rows/rowcodec"
	"jobledger/internal/storage/rows/rowkey"
	"jobledger/ledger"
	"jobledger/projections"
)

// An Intent says why a state made a change. It is empty if a revision is not known.
type Intent string

// The intents.
const (
	// Intended: the state is new, or something that it is made from has moved since it last passed.
	Intended Intent = "intended"
	// Corrective: it has not, so something else had changed the host.
	Corrective Intent = "corrective"
)

// changesRow is the state results of one run that changed something. Its position is the run's time and its event.
type changesRow struct {
	JID, Minion, User, Schedule, Revision string
	// Rosters are those of the run's parts.
	Rosters []string
	Changes []changeRow
}

type changeRow struct {
	// Part is the place in the run of the function that ran it, and Slot the state's place in that roster.
	Part, Slot int
	Name       string
	Subjects   []string
	Intent     Intent
	Failed     bool
	// Changes has Size bytes. It is left to the log, and empty, if it is large or the run has very many.
	Changes string
	Size    int

	state result.StateName // from the roster
}

const maxKept, maxKeptOfRun = 16 << 10, 256 << 10

func (r *changesRow) Fields(c *rowcodec.Coder) {
	for _, text := range []*string{&r.Minion, &r.JID, &r.User, &r.Schedule, &r.Revision} {
		rowcodec.Text(c, text)
	}
	rowcodec.List(c, &r.Rosters, rowcodec.Text)
	rowcodec.List(c, &r.Changes, func(c *rowcodec.Coder, row *changeRow) {
		rowcodec.Count(c, &row.Slot)
		rowcodec.Text(c, &row.Name)
		rowcodec.List(c, &row.Subjects, rowcodec.Text)
		rowcodec.Text(c, &row.Intent)
		rowcodec.Flags(c, &row.Failed)
		rowcodec.Count(c, &row.Part)
		rowcodec.Text(c, &row.Changes)
		if row.Changes == "" {
			rowcodec.Count(c, &row.Size)
		} else {
			row.Size = len(row.Changes)
		}
	})
}

// changesAt returns the position of a run's changes.
func changesAt(at string, run runRow) string { return at[:rowkey.Width] + rowkey.Seq(run.Seq) }

func (r *reader) hasChanges(at string, run runRow) bool {
	return r.rows.Get(changes+changesAt(at, run), nil)
}

// changesIn returns the row at a position, which is empty if there is none.
func (r *reader) changesIn(position string) (row changesRow) {
	r.rows.Get(changes+position, &row)
	for i, c := range row.Changes {
		row.Changes[i].state = r.roster(row.Rosters[c.Part])[c.Slot]
	}
	return row
}

// A term is something that the runs with changes are found by.
type term struct{ field, value string }

// The fields that changes are selected by.
const byName, byState, bySource, byMinion, byIntent = "n", "s", "f", "m", "i"

var corrective = term{byIntent, string(Corrective)}

func (t term) prefix() string { return terms + t.field + rowkey.Part(t.value) }

func (r *changesRow) values(c changeRow, field string) []string {
	switch field {
	case byName:
		return append([]string{c.Name}, c.Subjects...)
	case byState:
		return []string{c.state.State}
	case bySource:
		return []string{c.state.Source}
	}
	return []string{r.Minion}
}

// terms has one for a state and its file together, which saves a third of the index.
func (r *changesRow) terms() map[term]bool {
	all := map[term]bool{{byMinion, r.Minion}: true}
	for _, c := range r.Changes {
		all[term{byState, rowkey.Part(c.state.State) + c.state.Source}] = true
		for _, name := range r.values(c, byName) {
			all[term{byName, name}] = true
		}
	}
	return all
}

// termsWith yields the terms in use that can have a value of a field with some prefix, each with that value.
func termsWith(rows *projections.Rows, field, prefix string) iter.Seq2[term, string] {
	return func(yield func(term, string) bool) {
		listed := field
		if field == byState || field == bySource {
			listed, prefix = byState, ""
		}
		for rest := range rows.Ascend(values+listed+prefix, "") {
			t := term{listed, prefix + rest}
			value := t.value
			switch field {
			case byState:
				value, _ = rowkey.Cut(t.value)
			case bySource:
				_, value = rowkey.Cut(t.value)
			}
			if !yield(t, value) {
				return
			}
		}
	}
}

func (r *changesRow) corrects() bool {
	return slices.ContainsFunc(r.Changes, func(c changeRow) bool { return c.Intent == Corrective })
}

// addChanges writes those of a run.
func (f folder) addChanges(e ledger.Event, at string, run runRow, reports []result.ReportedRun) {
	p := e.Payload()
	row := changesRow{JID: e.JID, Minion: e.Minion, User: result.Truncate(p.User), Schedule: result.Truncate(p.Schedule), Revision: run.Revision}
	kept := 0
	for i, r := range reports {
		row.Rosters = append(row.Rosters, run.Parts[i].Roster)
		for _, s := range r.Run {
			if r.Test && s.Task == nil || !s.DidChange() { // a task can opt out of a test
				continue
			}
			c := changeRow{Part: i, Name: result.Clip(s.Name), Subjects: s.Subjects(), Failed: s.Verdict == result.Failed, Size: len(s.Changes), state: s.StateName()}
			if c.Size <= min(maxKept, maxKeptOfRun-kept) {
				c.Changes, kept = string(s.Changes), kept+c.Size
			}
			c.Slot, _ = f.roster(run.Parts[i].Roster).slot(c.state)
			row.Changes = append(row.Changes, c)
		}
	}
	if row.Changes == nil {
		return
	}
	position := changesAt(at, run)
	f.putChanges(position, row, f.intents(e.Minion, at, run, row.Changes))
	for t := range row.terms() { // each has rows of its own, so their order does not matter
		f.rows.Put(t.prefix()+position, nil)
		if !f.rows.Get(values+t.field+t.value, nil) {
			f.rows.Put(values+t.field+t.value, nil)
		}
	}
}

func (f folder) putChanges(position string, row changesRow, intents []Intent) {
	corrected := row.corrects()
	for i, intent := range intents {
		row.Changes[i].Intent = intent
	}
	if row.corrects() {
		f.rows.Put(corrective.prefix()+position, nil)
	} else if corrected {
		f.rows.Delete(corrective.prefix() + position)
	}
	f.rows.Put(changes+position, &row)
}

func (f folder) removeChanges(at string, run runRow) {
	position := changesAt(at, run)
	row := f.changesIn(position)
	if row.Changes == nil {
		return
	}
	f.rows.Delete(changes + position)
	if row.corrects() {
		f.rows.Delete(corrective.prefix() + position)
	}
	for t := range row.terms() {
		f.rows.Delete(t.prefix() + position)
		if isEmpty(f.rows.Descend(t.prefix(), "")) {
			f.rows.Delete(values + t.field + t.value)
		}
	}
}

func isEmpty(keys iter.Seq[string]) bool {
	for range keys {
		return false
	}
	return true
}

// lookBack is how many earlier runs are searched for a state's last pass. Beyond those, the state counts as new.
const lookBack = 100

// intents holds each change of a run against the last run in which its state passed. A run in which
// it failed does not count: what that run meant to do is still to be done.
func (r *reader) intents(minion, at string, run runRow, rows []changeRow) []Intent {
	intents := make([]Intent, len(rows))
	if run.Revision == "" {
		return intents
	}
	var open []int
	for i := range rows {
		intents[i], open = Intended, append(open, i)
	}
	left := lookBack
	for e := range r.history(r.laneOf(minion, run), at) {
		open = slices.DeleteFunc(open, func(i int) bool {
			own := r.report(run.Parts[rows[i].Part].Report)
			failed := func(f result.Finding) bool { return f.StateName() == rows[i].state && f.Name == rows[i].Name }
			switch {
			case e.report.Test, r.verdict(e, rows[i].state, own.Call) == "", slices.ContainsFunc(e.report.Failures, failed), slices.ContainsFunc(e.report.Drifted, failed):
				return false
			case e.revision == "":
				intents[i] = ""
			case e.revision != run.Revision || e.report.Env != own.Env || e.report.Given != own.Given:
			case strings.HasSuffix(own.Given, result.Masked):
				intents[i] = ""
			default:
				intents[i] = Corrective
			}
			return true
		})
		left--
		if left == 0 || len(open) == 0 {
			break
		}
	}
	return intents
}

// rejudgeAfter gives their intents anew to the changes that follow a run which has come or gone out of turn.
func (f folder) rejudgeAfter(l lane, at string, moved runRow) {
	minion := l.minion
	// The oldest run brings no others into reach, so it matters only until its states have all passed again.
	oldest := isEmpty(f.rows.Descend(runsOfPlaybook(minion, l.playbook), at)) && len(moved.Parts) == 1 && !f.report(moved.Parts[0].Report).Quiet
	var later []string
	for position, run := range f.after(l, at) {
		later = append(later, position)
		p := run.Parts[0]
		if r := f.report(p.Report); len(later) == lookBack || oldest && p.Roster == moved.Parts[0].Roster && !r.Test && !hasFindings(r) {
			break
		}
	}
	for _, position := range later {
		if run := f.run(minion, position); run.Revision != "" && f.hasChanges(position, run) {
			row := f.changesIn(changesAt(position, run))
			intents := f.intents(minion, position, run, row.Changes)
			if !slices.EqualFunc(row.Changes, intents, func(c changeRow, intent Intent) bool { return c.Intent == intent }) {
				f.putChanges(changesAt(position, run), row, intents)
			}
		}
	}
}
