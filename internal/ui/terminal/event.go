package terminal

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/mattn/go-runewidth"

	"jobledger/internal/api"
	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/result"
	"jobledger/subjects"
)

// cramped reports whether a timeline has to do with less. It then leaves out the
// year and the zone, and pads nothing.
func (s *Screen) cramped() bool { return s.width > 0 && s.width < 120 }

func (s *Screen) eventStart(seq any, when, subject string) string {
	if s.cramped() {
		return fmt.Sprintf("%6v  %-14s  %s  ", seq, when, runewidth.Truncate(subject, s.width-36, "…"))
	}
	return fmt.Sprintf("%6v  %-23s  %s  ", seq, when, runewidth.FillRight(subject, 40))
}

// EventHeader prints the titles above [Screen.Event]'s lines.
func (s *Screen) EventHeader() {
	title := "TIME"
	if s.cramped() {
		title += time.Now().Format(" (MST)")
	}
	s.Linef("%sEVENT", s.eventStart("SEQ", title, "SUBJECT"))
}

// Event prints the gist of an event on one line.
func (s *Screen) Event(e api.Event) {
	when := s.clock(e.Time)
	if s.cramped() && when != "" {
		when = e.Time.Parse().Local().Format("01-02 15:04:05")
	}
	start := s.eventStart(e.Seq, when, Safe(e.Subject))
	s.Linef("%s%s", start, s.fit(Gist(e), runewidth.StringWidth(start)))
}

// Happening prints a job event on one line, as it is watched.
func (s *Screen) Happening(h api.Happening) {
	label, what := string(h.Kind), Gist(h.Event)
	if h.Kind == subjects.Return {
		label = string(h.Verdict)
		if h.Verdict != "ok" || h.States != nil {
			what = Safe(h.Reason)
		}
		what = Safe(h.Minion) + ": " + what
		if strings.Contains(h.Subject, ".conflict.") {
			what = "(conflict) " + what
		}
	}
	start := h.Time.Parse().Local().Format("15:04:05 MST") + "  " + Safe(h.JID) + "  "
	s.Linef("%s%s  %s", start, s.paint(label, fmt.Sprintf("%-7s", label)), s.fit(what, len(start)+9))
}

// Gist returns what an event says, as one safe line.
func Gist(e api.Event) string {
	var gist string
	p := result.Decode(e.Kind, e.Data)
	switch e.Kind {
	case subjects.Publish:
		gist = Inline(p.Fun) + unlessEmpty(" on %s", Inline(p.Target)) + unlessEmpty(" by %s", p.User)
	case subjects.Return:
		if len(p.Value) > 1<<20 {
			gist = "a result of " + humanize.Bytes(uint64(len(p.Value)))
		} else {
			gist = p.Value.String()
		}
		if msgpack.IsNonzero(p.Retcode) {
			gist = "retcode " + p.Retcode.String() + ": " + gist
		}
	case subjects.Expect:
		gist = cmp.Or(p.Progress(), "expects "+strings.Join(p.Minions(), ","))
	case subjects.Missing:
		gist = p.Reason + ": " + strings.Join(p.Minions(), ",")
	case subjects.NoCache:
		gist = "results are not kept"
	case subjects.Erase, subjects.Expire:
		r := p.Removal()
		gist = strings.Join(r.JIDs, ",")
		if len(r.JIDs) > 3 {
			gist = count(len(r.JIDs), "job")
		}
		gist += ": " + r.Reason + unlessEmpty(" (by %s)", r.User)
	case subjects.Token:
		t := p.TokenAction()
		gist = fmt.Sprintf("%s token %s, %s", t.Action, t.ID, strings.TrimSpace(t.Role+" "+t.Minion+api.Scope{Minions: t.Minions, NoResults: t.NoResults}.Describe())) + unlessEmpty(" (by %s)", t.User)
	case subjects.Retire:
		r := p.Retirement()
		gist = "retires " + strings.Join(r.Minions, ",") + unlessEmpty(": %s", r.Reason) + unlessEmpty(" (by %s)", r.User)
	case subjects.Redact:
		r := p.Redaction()
		gist = "vouches for " + count(len(r.Seqs), "redacted event")
		if r.Done {
			gist = "redacted " + count(r.Events, "event")
		}
		gist += ": " + r.Reason + unlessEmpty(" (by %s)", r.User)
	case subjects.Gap:
		g, _ := p.Gap()
		gist = gapGist(e.Master, g)
	case subjects.Topology:
		gist = fmt.Sprintf("%s on revision %s (by %s)", count(msgpack.Len(e.Data.Get("ops")), "operation"), e.Data.Get("base"), p.User)
	default:
		gist = "set aside: " + e.Unreadable
		if e.Lost {
			gist = "LOST: " + e.Unreadable
		} else if e.RemovedBy != 0 {
			gist = fmt.Sprint("removed by event ", e.RemovedBy)
		}
	}
	if e.Direct && e.RedactedBy == 0 {
		gist = "(direct, unredacted) " + gist
	}
	return Safe(gist[:min(len(gist), 1000)])
}

func unlessEmpty(format, text string) string {
	if text == "" {
		return ""
	}
	return fmt.Sprintf(format, text)
}

// Gap says what a gap means for a job. The text is not yet safe.
func Gap(g api.Gap, clock func(api.Time) string) string {
	if g.Certain {
		return gapFacts(g, clock) + "; this job lacks at least one"
	}
	return gapFacts(g, clock) + "; this job may lack some"
}

func gapFacts(g api.Gap, clock func(api.Time) string) string {
	host, when := "master "+g.Master, "at "+clock(g.From)
	if g.Minion != "" {
		host = "minion " + g.Minion
	}
	if clock(g.From) != clock(g.Until) {
		when = "from " + clock(g.From) + " to " + clock(g.Until)
	}
	why := map[string]string{"dropped": "dropped by its spool", "refused": "refused by the ledger", "damaged": "damaged in its spool"}[g.Cause]
	return fmt.Sprintf("%s lost %s %s (%s)", host, count(int(g.Count), "record"), when, why)
}

func gapGist(master string, g result.Gap) string {
	doc := api.Gap{Master: master, Minion: g.Minion, Cause: g.Cause, Count: g.Count, From: api.TimeOf(g.From), Until: api.TimeOf(g.Until)}
	return gapFacts(doc, func(t api.Time) string { return t.Parse().UTC().Format(time.RFC3339) })
}
