package terminal

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"jobledger/internal/api"
	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/result"
	"jobledger/ledger"
)

// Detail says how much of a job to print.
type Detail int

// The levels of detail.
const (
	// Auto groups minions with the same outcome, and fits a large job on a screen.
	Auto Detail = iota
	// Grouped is like Auto, and leaves out no group.
	Grouped
	// Full prints every minion by itself, with every state.
	Full
)

// shownText is how many bytes of each text in a map are printed, unless the detail is full.
const shownText = 4 << 10

// text shortens a long text.
func (d Detail) text(text string) string {
	if d == Full {
		return text
	}
	return abridge(text, shownText)
}

// inside shortens the long texts in a map, so that none buries the others.
func (d Detail) inside(v ledger.Value) ledger.Value {
	if d == Full || msgpack.KindOf(v) != msgpack.Map {
		return v
	}
	return Abridged(v, shownText)
}

// A job with more minions than SmallJob is cut to screenLines of results, or
// fewer on a terminal that has no room for them.
const (
	SmallJob    = 10
	screenLines = 32
)

// Results hands some minions of a job to visit, in this order and with their results.
type Results func(ids []string, visit func(id string, m api.Minion)) error

// Job prints a job and what its minions returned, failures first. It holds one result at a time.
func (s *Screen) Job(j api.Job, results Results, detail Detail) error {
	if s.csv {
		return s.jobRows(j, results)
	}
	groups, err := groupMinions(j, results, detail)
	if err != nil {
		return err
	}
	s.jobHeader(j)
	if detail == Auto && len(j.Minions) > SmallJob {
		err = s.digest(j, results, groups)
	} else {
		err = results.each(groups, func(g group) {
			s.groupHeader(j, g, false)
			s.result(j, g.withRun(j), detail)
		})
	}
	if err == nil && len(j.Children) > 0 {
		s.Linef("\nChild jobs")
		s.tree("", j.Children)
	}
	return err
}

// jobRows prints a row for each minion, with all that it returned.
func (s *Screen) jobRows(j api.Job, results Results) error {
	groups, err := groupMinions(j, results, Full)
	if err != nil {
		return err
	}
	s.spreadsheet(titled("JID", "MINION", "VERDICT", "REASON", "TIME", "RETCODE", "STATES", "FAILED", "CHANGED", "DRIFTED", "FLAGS", "RETURN"), nil)
	return results.each(groups, func(g group) {
		var n [4]string
		if c := g.States; c != nil {
			n = [4]string{fmt.Sprint(c.Total), fmt.Sprint(c.Failed), fmt.Sprint(c.Changed), fmt.Sprint(c.Drifted)}
		}
		var value string
		if returned := result.Unwrap(j.Fun, g.Value, g.Retcode); returned != nil {
			value = plain(returned)
		}
		s.spreadsheet(nil, [][]string{{j.JID, g.ids[0], string(g.Verdict), g.Reason, s.clock(g.Time), Inline(g.Retcode), n[0], n[1], n[2], n[3], strings.Join(g.flags(), "; "), value}})
	})
}

func (s *Screen) jobHeader(j api.Job) {
	field := func(name, value string) {
		if value != "" {
			s.Linef("%-9s %s", name, Safe(value))
		}
	}
	field("Job", j.JID)
	field("Function", command(j.Fun, Arguments(j.Brief, j.Args)))
	if target := Inline(j.Target); target != "" {
		s.Linef("%-9s %s", "Target", s.fit(Safe(target), 10))
	}
	field("User", j.User)
	field("Master", strings.Join(j.Masters, ", "))
	field("Schedule", j.Schedule)
	if msgpack.Len(j.Metadata) > 0 {
		field("Metadata", j.Metadata.String())
	}
	field("Parent", j.Parent)
	var revisions []string
	for _, m := range j.Minions {
		revisions = append(revisions, RevisionText(m.Revision))
	}
	slices.Sort(revisions)
	field("Revision", strings.TrimPrefix(strings.Join(slices.Compact(revisions), "; "), "; "))
	field("Time", s.clock(j.Time))
	s.Linef("%-9s %s%s", "Status", s.paint(string(j.Status), string(j.Status)), s.verdictCounts(j.Summary, ": "))
	field("Progress", j.Stage)
	if !j.Published && !j.SelfStarted {
		field("Note", "publish not seen, so other minions may have been asked")
	}
	for _, g := range j.Gaps {
		field("Gap", Gap(g, s.clock))
	}
	for _, what := range j.Damage {
		field("Damage", what)
	}
	if j.Conflict {
		field("Conflict", "this JID was also published with another call; see ledger replay --jid")
	}
}

// Arguments returns all of a job's, where its brief has only some. They are not yet safe.
func Arguments(brief string, args ledger.Value) string {
	if !strings.HasSuffix(brief, "…") {
		return brief
	}
	var words []string
	for arg := range msgpack.Items(args) {
		if !result.IsKeywords(arg) {
			words = append(words, plain(arg))
			continue
		}
		for key, value := range msgpack.Pairs(arg) {
			if name := plain(key); name != result.KeywordsKey {
				words = append(words, name+"="+plain(value))
			}
		}
	}
	return cmp.Or(strings.Join(words, " "), brief)
}

// plain returns text as it is, and any other value as JSON.
func plain(v ledger.Value) string {
	if msgpack.IsText(v) {
		return msgpack.Text(v)
	}
	return string(msgpack.AppendJSON(nil, v))
}

// verdictCounts returns "1 failed, 2 ok" after a prefix, or nothing.
func (s *Screen) verdictCounts(j api.Summary, prefix string) string {
	var parts []string
	for _, verdict := range result.WorstFirst {
		if n := j.Counts[verdict]; n > 0 {
			parts = append(parts, s.paint(string(verdict), fmt.Sprint(n, " ", verdict)))
		}
	}
	if parts == nil {
		return ""
	}
	return prefix + strings.Join(parts, ", ")
}

// groupHeader names a group and its verdict: on two lines at most, if cut.
func (s *Screen) groupHeader(j api.Job, g group, cut bool) {
	who, ids, why := Safe(g.ids[0]), Safe(strings.Join(g.ids, ", ")), Safe(g.Reason+g.remarks(s))
	if len(g.ids) > 1 {
		who = count(len(g.ids), j.Source.Minion())
	}
	if cut {
		ids, why = s.names(g.ids, 2), s.fit(why, len(who)+len(g.Verdict)+5)
	}
	s.Linef("\n%s: %s (%s)", who, s.paint(string(g.Verdict), string(g.Verdict)), why)
	if len(g.ids) > 1 {
		s.Linef("  %s", ids)
	}
}

// result prints what the first minion of a group returned.
func (s *Screen) result(j api.Job, g group, detail Detail) {
	if !g.hasResult() {
		return
	}
	switch {
	case j.Source == result.Ansible && msgpack.Len(g.Value) == 0: // no task ran
	case g.run != nil:
		s.highstate(g.ids[0], g.run, detail)
	case g.States != nil: // one of several functions ran states
		for fun, value := range msgpack.Pairs(g.Value) {
			s.part(g, scalar(fun)+":", value, detail)
		}
		for value := range msgpack.Items(g.Value) {
			s.part(g, "-", value, detail)
		}
	default:
		s.nested("    ", detail.inside(result.Unwrap(j.Fun, g.Value, g.Retcode)))
	}
	for _, other := range g.Conflicts {
		s.Linef("  A different return came at %s:", s.clock(other.Time))
		s.nested("    ", other.Value)
	}
}

func (s *Screen) part(g group, label string, value []byte, detail Detail) {
	if run := result.DecodeRun(value, g.States.Drifted > 0); run != nil {
		s.Linef("    %s", label)
		s.highstate(g.ids[0], run, detail)
	} else {
		s.entry("    ", label, value)
	}
}

// digest prints the widest outcomes of each verdict, each cut to its share of
// the screen.
func (s *Screen) digest(j api.Job, results Results, groups []group) error {
	lines := screenLines
	if s.height > 0 {
		lines = min(lines, s.height-12)
	}
	shown, rest := pick(groups, lines/4)
	cut := len(rest) > 0
	lines -= 3 * len(shown)
	left := len(shown)
	err := results.each(shown, func(g group) {
		g = g.withRun(j)
		s.groupHeader(j, g, true)
		body := s.capture(func(s *Screen) {
			if g.run != nil {
				s.terse(g.run)
			} else {
				s.stderrFirst(j, g)
			}
		})
		share := max(lines/left, 2)
		if len(body) > share {
			body, cut = append(body[:share-1], fmt.Sprintf("    … %d more lines", len(body)-share+1)), true
		}
		for _, line := range body {
			s.Linef("%s", s.fit(line, 0))
		}
		lines, left = lines-len(body), left-1
	})
	if err != nil {
		return err
	}
	if cut {
		s.Linef("")
	}
	for _, verdict := range result.WorstFirst {
		if r := rest[verdict]; r.minions > 0 {
			s.Linef("Not shown: %s %s, with %s", count(r.minions, j.Source.Minion()), s.paint(string(verdict), string(verdict)), count(r.outcomes, "other outcome"))
		}
	}
	if cut {
		s.Linef("See more with --minion ID, --failed or --full.")
	}
	return nil
}

// stderrFirst prints a result of which only the start may be shown.
func (s *Screen) stderrFirst(j api.Job, g group) {
	if stderr := g.Value.Get("stderr"); g.hasResult() && msgpack.Text(stderr) != "" {
		s.entry("    ", "stderr:", Abridged(stderr, shownText))
		g.Value = msgpack.Set(g.Value, "stderr", nil)
	}
	s.result(j, g, Auto)
}

func (s *Screen) tree(indent string, children []api.Child) {
	for i, c := range children {
		branch, below := "├─ ", "│  "
		if i == len(children)-1 {
			branch, below = "└─ ", "   "
		}
		what := "not in the ledger"
		if j := c.Job; j != nil {
			status := string(j.Status)
			what = s.paint(status, status) + s.verdictCounts(*j, ": ") + "  " + s.fit(Safe(command(j.Fun, j.Brief)+" on "+Inline(j.Target)), 50)
		}
		s.Linef("%s%s%s  %s  %s", indent, branch, Safe(c.Step), Safe(c.JID), what)
		s.tree(indent+below, c.Children)
	}
}
