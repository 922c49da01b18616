package web

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"jobledger/internal/api"
	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/result"
	"jobledger/internal/ui/terminal"
	"jobledger/projections/job"
)

const (
	// shownBytes is how much of one result a page shows. All of it can be downloaded.
	shownBytes = 1 << 20
	// leastText is how much of each of its texts is shown, if there is room for that.
	leastText = 1 << 10
	// stateBytes is what a state's row counts for, beside its text.
	stateBytes   = 200
	slowStates   = 5
	maxConflicts = 5
)

// A returnPage is one return, as state runs and text.
type returnPage struct {
	Minion, Retcode string
	Tool            result.Tool
	Event           api.Event
	Size            int
	Revision        *result.Revision
	// Absent says why there is nothing to show.
	Absent string
	Runs   []run
	// Gist is the start of Text, as one line.
	Text, Gist string
	// room is what is left of shownBytes, and below 0 once something is cut.
	room     int
	abridged bool
}

// A run has the states that did something, failures first, and then the Quiet rest.
type run struct {
	Label                   string
	Notable, Quiet, Slowest []state
}

type state struct {
	ID, Function, Name, Place string
	// Aside says that it is a task which was skipped, ignored or rescued.
	Aside   string
	Verdict job.Verdict
	Millis  float64
	// Share is its time, in percent of the slowest state's.
	Share                      float64
	Comment, Changes, Warnings string
	// Child is set for a step of an orchestration, whose changes are another job's results.
	Child bool
	Diff  []line
}

type line struct{ Class, Text string }

type resultPage struct {
	api.Outcomes
	Group   api.Group
	Results []*returnPage
}

func showResult(req *request) (any, error) {
	minion := req.Param("minion")
	r, err := req.outcomes("minion", minion)
	if err != nil {
		return nil, err
	}
	p := resultPage{Outcomes: r, Group: r.Groups[0]}
	refs := p.Group.Returns[:min(len(p.Group.Returns), 1+maxConflicts)]
	req.Title = clip(minion, 60) + " · " + req.Title
	if slices.ContainsFunc(refs, func(ref api.ReturnRef) bool { return ref.Size > shownBytes }) {
		req.Every = 0 // it is too large to read again and again
		if err := req.hold(req.site.large); err != nil {
			return nil, err
		}
	}
	for _, ref := range refs {
		one, err := resultOf(req, r.Summary, minion, p.Group, ref)
		p.Results = append(p.Results, one)
		if err != nil {
			return nil, err
		}
	}
	return p, nil
}

func resultOf(req *request, j api.Summary, minion string, g api.Group, ref api.ReturnRef) (*returnPage, error) {
	e, err := get[api.Event](req, fmt.Sprint("/v1/events/", ref.Seq))
	if err != nil {
		return nil, err
	}
	p := result.Decode(e.Kind, e.Data)
	e.Data = nil
	r := &returnPage{Minion: minion, Tool: j.Source, Event: e, Size: ref.Size, Revision: api.RevisionOf(p.Revision()), Retcode: clip(terminal.Inline(p.Retcode), 60), room: shownBytes}
	value := r.share(result.Unwrap(j.Fun, p.Value, p.Retcode))
	switch {
	case e.Lost || e.Kind == "":
		r.Absent = "The log no longer has this return: " + cmp.Or(e.Unreadable, "it was removed") + "."
	case !result.WasKept(p.Value, e.Redacted):
		r.Absent = "The result was not kept."
	case value == nil:
		r.Absent = "The return has no result."
	case j.Source == result.Ansible && msgpack.Len(value) == 0:
		r.Absent = "No task ran on this host."
	case g.States == nil:
		r.Text = r.outline(value)
		r.Gist = clip(strings.Join(strings.Fields(r.Text[:min(len(r.Text), 400)]), " "), 120)
	case !r.addRun("", value, g.States):
		r.addEach(value, g.States)
	}
	return r, nil
}

// share shortens the longest texts of a result until all of it fits, so that none hides the others.
func (r *returnPage) share(value msgpack.Value) msgpack.Value {
	shown := value
	for most := shownBytes / 4; len(shown) > shownBytes/2 && most >= leastText; most /= 4 {
		shown = terminal.Abridged(value, most)
	}
	r.abridged = len(shown) != len(value)
	return shown
}

// Cut reports whether some of it is not shown.
func (r *returnPage) Cut() bool { return r.room < 0 || r.abridged }

func (r *returnPage) outline(value []byte) string {
	text, whole := terminal.Outline(value, max(r.room, 0))
	r.room -= len(text)
	if !whole {
		r.room = -1
	}
	return text
}

// addEach adds the results of a job of several functions.
func (r *returnPage) addEach(value []byte, n *api.States) {
	add := func(label string, part, entry []byte) {
		if !r.addRun(label, part, n) {
			r.Text += r.outline(entry)
		}
	}
	for fun, part := range msgpack.Pairs(value) {
		add(msgpack.Text(fun), part, msgpack.MapOf(fun, part))
	}
	for part := range msgpack.Items(value) {
		add("", part, msgpack.List(part))
	}
	if msgpack.KindOf(value) != msgpack.Map && msgpack.KindOf(value) != msgpack.Array {
		r.Text = r.outline(value)
	}
}

// addRun reports false if the value is no state run.
func (r *returnPage) addRun(label string, value []byte, n *api.States) bool {
	all := result.DecodeRun(value, n.Drifted > 0)
	if all == nil {
		return false
	}
	added := run{Label: label}
	slowest := slices.SortedStableFunc(slices.Values(all), func(a, b *result.StateResult) int { return cmp.Compare(b.Millis, a.Millis) })
	for _, s := range slowest[:min(len(slowest), slowStates)] {
		if row := stateOf(s); s.Millis > 0 {
			row.Share = 100 * s.Millis / slowest[0].Millis
			added.Slowest = append(added.Slowest, row)
		}
	}
	for _, s := range all.ByBlame() {
		r.room -= stateBytes
		if r.room < 0 {
			break
		}
		if !s.Notable() && msgpack.Len(s.Warnings) == 0 {
			row := stateOf(s)
			row.Comment = clip(result.Gist(s.Comment), 120)
			r.room -= len(row.Comment)
			added.Quiet = append(added.Quiet, row)
		} else {
			added.Notable = append(added.Notable, r.inFull(s))
		}
	}
	r.Runs = append(r.Runs, added)
	return true
}

func stateOf(s *result.StateResult) state {
	row := state{ID: s.ID, Function: s.Function, Place: s.Place(), Verdict: s.Verdict, Millis: s.Millis, Child: s.ChildJID != ""}
	if s.Task != nil {
		row.Aside = s.Task.Status
	}
	if s.Name != s.ID {
		row.Name = s.Name
	}
	return row
}

func (r *returnPage) inFull(s *result.StateResult) state {
	row := stateOf(s)
	if comment := strings.TrimSpace(s.Comment); comment != "" {
		row.Comment = r.outline(msgpack.FromText(comment))
	}
	if msgpack.Len(s.Warnings) > 0 {
		row.Warnings = r.outline(s.Warnings)
	}
	diff, changes := s.Diff()
	if diff != nil {
		row.Diff = diffOf(r.outline(diff))
		r.room -= 20 * len(row.Diff) // for their markup
	}
	if msgpack.Len(changes) > 0 {
		row.Changes = r.outline(changes)
	}
	return row
}

// diffOf marks the lines of a unified diff.
func diffOf(text string) (lines []line) {
	class, inHunk := map[byte]string{'+': "added", '-': "removed", '@': "hunk"}, !strings.HasPrefix(text, "---")
	for l := range strings.Lines(text) {
		inHunk = inHunk || l[0] == '@'
		if inHunk {
			lines = append(lines, line{class[l[0]], l})
		} else if len(strings.TrimSpace(l)) > len("---") { // Salt leaves the names empty
			lines = append(lines, line{"hunk", l})
		}
	}
	return lines
}
