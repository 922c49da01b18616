package states

import (
	"slices"
	"strings"

	"jobledger/internal/result"
	"jobledger/internal/storage/rows/rowcodec"
	"jobledger/internal/storage/rows/rowkey"
	"jobledger/ledger"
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

// changeRow is one state result that changed something.
type changeRow struct {
	result.StateName
	JID, Minion, User, Schedule, Name, Revision string
	Subjects                                    []string
	Intent                                      Intent
	Failed                                      bool
	// Part is the place in the run of the function that ran it.
	Part int
	// Changes has Size bytes, and is left to the log if that is over maxKept.
	Changes string
	Size    int
}

const maxKept = 16 << 10

func (r *changeRow) Fields(c *rowcodec.Coder) {
	for _, text := range []*string{&r.JID, &r.Minion, &r.User, &r.Schedule, &r.Revision, &r.State, &r.Function, &r.Source, &r.Name, &r.Changes} {
		rowcodec.Text(c, text)
	}
	rowcodec.List(c, &r.Subjects, rowcodec.Text)
	rowcodec.Text(c, &r.Intent)
	rowcodec.Flags(c, &r.Failed)
	rowcodec.Count(c, &r.Part)
	rowcodec.Count(c, &r.Size)
}

// changeAt returns the position of a run's change: its time, its event and its place.
func changeAt(at string, run runRow, i int) string {
	return at[:rowkey.Width] + rowkey.Seq(run.Seq) + rowkey.Seq(uint64(i))[rowkey.Width/2:]
}

// A term is something that changes are found by.
type term struct{ field, value string }

// The fields of terms.
const byName, byState, bySource, byMinion, byIntent = "n", "s", "f", "m", "i"

var corrective = term{byIntent, string(Corrective)}

func (t term) prefix() string { return terms + t.field + rowkey.Part(t.value) }

func (r *changeRow) values(field string) []string {
	switch field {
	case byName:
		return append([]string{r.Name}, r.Subjects...)
	case byState:
		return []string{r.State}
	case bySource:
		return []string{r.Source}
	}
	return []string{r.Minion}
}

func (r *changeRow) terms() (all []term) {
	for _, field := range []string{byName, byState, bySource, byMinion} {
		for _, value := range r.values(field) {
			all = append(all, term{field, value})
		}
	}
	return all
}

// addChanges writes those of a run, and counts them in its row.
func (f folder) addChanges(e ledger.Event, at string, run *runRow, reports []result.ReportedRun) {
	var rows []changeRow
	p := e.Payload()
	for i, r := range reports {
		for _, s := range r.Run {
			if r.Test || !s.DidChange() {
				continue
			}
			row := changeRow{
				StateName: s.StateName(), JID: e.JID, Minion: e.Minion, User: result.Truncate(p.User), Schedule: result.Truncate(p.Schedule),
				Name: result.Clip(s.Name), Revision: run.Revision, Subjects: s.Subjects(), Failed: s.Verdict == result.Failed, Part: i, Size: len(s.Changes),
			}
			if row.Size <= maxKept {
				row.Changes = string(s.Changes)
			}
			rows = append(rows, row)
		}
	}
	if rows == nil {
		return
	}
	run.Changes, run.Seq = len(rows), e.Seq
	for i, intent := range f.intents(e.Minion, at, *run, rows) {
		position := changeAt(at, *run, i)
		f.putChange(position, &rows[i], intent)
		for _, t := range rows[i].terms() {
			f.rows.Put(t.prefix()+position, nil)
			if !f.rows.Get(values+t.field+t.value, nil) {
				f.rows.Put(values+t.field+t.value, nil)
			}
		}
	}
}

func (f folder) putChange(position string, row *changeRow, intent Intent) {
	if intent == Corrective {
		f.rows.Put(corrective.prefix()+position, nil)
	} else if row.Intent == Corrective {
		f.rows.Delete(corrective.prefix() + position)
	}
	row.Intent = intent
	f.rows.Put(changes+position, row)
}

func (r *reader) changesOf(at string, run runRow) []changeRow {
	rows := make([]changeRow, run.Changes)
	for i := range rows {
		r.rows.Get(changes+changeAt(at, run, i), &rows[i])
	}
	return rows
}

func (f folder) removeChanges(at string, run runRow) {
	for i, row := range f.changesOf(at, run) {
		position := changeAt(at, run, i)
		f.putChange(position, &row, "")
		f.rows.Delete(changes + position)
		for _, t := range row.terms() {
			f.rows.Delete(t.prefix() + position)
			if isEmpty(f.rows.Descend(t.prefix(), "")) {
				f.rows.Delete(values + t.field + t.value)
			}
		}
	}
}

func isEmpty(keys func(func(string) bool)) bool {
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
	for e := range r.history(minion, at) {
		open = slices.DeleteFunc(open, func(i int) bool {
			own := r.report(run.Parts[rows[i].Part].Report)
			failed := func(f result.Finding) bool { return f.StateName() == rows[i].StateName && f.Name == rows[i].Name }
			switch {
			case e.report.Test, r.verdict(e, rows[i].StateName, own.Call) == "", slices.ContainsFunc(e.report.Failures, failed), slices.ContainsFunc(e.report.Drifted, failed):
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
func (f folder) rejudgeAfter(minion, at string, moved runRow) {
	// The oldest run brings no others into reach, so it matters only until its states have all passed again.
	oldest := isEmpty(f.rows.Descend(runsOf(minion), at)) && len(moved.Parts) == 1 && !f.report(moved.Parts[0].Report).Quiet
	var later []string
	for position := range f.rows.Ascend(runsOf(minion), at+"\x00") {
		later = append(later, position)
		p := f.run(minion, position).Parts[0]
		if r := f.report(p.Report); len(later) == lookBack || oldest && p.Roster == moved.Parts[0].Roster && !r.Test && r.Failures == nil && r.Drifted == nil {
			break
		}
	}
	for _, position := range later {
		if run := f.run(minion, position); run.Revision != "" && run.Changes > 0 {
			rows := f.changesOf(position, run)
			for i, intent := range f.intents(minion, position, run, rows) {
				if intent != rows[i].Intent {
					f.putChange(changeAt(position, run, i), &rows[i], intent)
				}
			}
		}
	}
}
