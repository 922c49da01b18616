package display

import (
	"fmt"
	"strings"

	"github.com/mattn/go-runewidth"

	"jobledger/internal/api"
	"jobledger/internal/pack"
	"jobledger/internal/payload"
	"jobledger/subjects"
)

const eventLine = "%6v  %-23s  %s  "

// EventHeader prints the titles above [Screen.Event]'s lines.
func (s *Screen) EventHeader() {
	s.Linef(eventLine+"EVENT", "SEQ", "TIME", runewidth.FillRight("SUBJECT", 40))
}

// Event prints the gist of an event on one line.
func (s *Screen) Event(e api.Event) {
	start := fmt.Sprintf(eventLine, e.Seq, s.clock(e.Time), runewidth.FillRight(Safe(e.Subject), 40))
	s.Linef("%s%s", start, s.fit(s.gist(e), runewidth.StringWidth(start)))
}

// Happening prints a job event on one line, as it is watched.
func (s *Screen) Happening(h api.Happening) {
	label, what := string(h.Kind), s.gist(h.Event)
	if h.Kind == subjects.Return {
		if label = string(h.Verdict); h.Verdict != "ok" || h.States != nil {
			what = Safe(h.Reason)
		}
		if what = Safe(h.Minion) + ": " + what; strings.Contains(h.Subject, ".conflict.") {
			what = "(conflict) " + what
		}
	}
	start := h.Time.Parse().Local().Format("15:04:05 MST") + "  " + Safe(h.JID) + "  "
	s.Linef("%s%s  %s", start, s.paint(label, fmt.Sprintf("%-7s", label)), s.fit(what, len(start)+9))
}

// gist returns what an event says, as one safe line.
func (s *Screen) gist(e api.Event) string {
	var gist string
	switch e.Kind {
	case subjects.Publish:
		gist = inline(e.Data.Get("fun"))
		for _, part := range [][2]string{{" on ", "tgt"}, {" by ", "user"}} {
			if text := inline(e.Data.Get(part[1])); text != "" {
				gist += part[0] + text
			}
		}
	case subjects.Return:
		gist = e.Data.Get("return").String()
		if retcode := e.Data.Get("retcode"); pack.IsNonzero(retcode) {
			gist = "retcode " + retcode.String() + ": " + gist
		}
	case subjects.Expect:
		gist = "expects " + strings.Join(payload.Minions(e.Data), ",")
	case subjects.Missing:
		gist = inline(e.Data.Get("reason")) + ": " + strings.Join(payload.Minions(e.Data), ",")
	case subjects.NoCache:
		gist = "results are not kept"
	default:
		gist = "set aside: " + e.Unreadable
	}
	if e.Direct {
		gist = "(direct, unredacted) " + gist
	}
	return Safe(gist[:min(len(gist), 1000)])
}
