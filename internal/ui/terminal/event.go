package terminal

import (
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
	switch e.Kind {
	case subjects.Publish:
		gist = Inline(e.Data.Get("fun"))
		for _, part := range [][2]string{{" on ", "tgt"}, {" by ", "user"}} {
			if text := Inline(e.Data.Get(part[1])); text != "" {
				gist += part[0] + text
			}
		}
	case subjects.Return:
		if result := e.Data.Get("return"); len(result) > 1<<20 {
			gist = "a result of " + humanize.Bytes(uint64(len(result)))
		} else {
			gist = result.String()
		}
		if retcode := e.Data.Get("retcode"); msgpack.IsNonzero(retcode) {
			gist = "retcode " + retcode.String() + ": " + gist
		}
	case subjects.Expect:
		gist = "expects " + strings.Join(result.Minions(e.Data), ",")
	case subjects.Missing:
		gist = Inline(e.Data.Get("reason")) + ": " + strings.Join(result.Minions(e.Data), ",")
	case subjects.NoCache:
		gist = "results are not kept"
	case subjects.Erase, subjects.Expire:
		gist = fmt.Sprintf("%s: %s", Inline(e.Data.Get("jids")), Inline(e.Data.Get("reason")))
		if n := msgpack.Len(e.Data.Get("jids")); n > 3 {
			gist = fmt.Sprintf("%d jobs: %s", n, Inline(e.Data.Get("reason")))
		}
		if user := Inline(e.Data.Get("user")); user != "" {
			gist += " (by " + user + ")"
		}
	case subjects.Token:
		field := func(name string) string { return Inline(e.Data.Get(name)) }
		gist = fmt.Sprintf("%s token %s, %s", field("action"), field("id"), strings.TrimSpace(field("role")+" "+field("minion")))
		if user := field("user"); user != "" {
			gist += " (by " + user + ")"
		}
	case subjects.Gap:
		gist = gapGist(e)
	case subjects.Topology:
		gist = fmt.Sprintf("%s on revision %s (by %s)", count(msgpack.Len(e.Data.Get("ops")), "operation"), e.Data.Get("base"), Inline(e.Data.Get("user")))
	default:
		gist = "set aside: " + e.Unreadable
		if e.Lost {
			gist = "LOST: " + e.Unreadable
		} else if e.RemovedBy != 0 {
			gist = fmt.Sprint("removed by event ", e.RemovedBy)
		}
	}
	if e.Direct {
		gist = "(direct, unredacted) " + gist
	}
	return Safe(gist[:min(len(gist), 1000)])
}
