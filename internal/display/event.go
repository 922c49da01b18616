package display

import (
	"strings"

	"github.com/mattn/go-runewidth"

	"jobledger/internal/api"
	"jobledger/internal/pack"
	"jobledger/internal/payload"
	"jobledger/subjects"
)

const eventLine = "%6v  %-23s  %s  %s"

// EventHeader prints the titles above [Screen.Event]'s lines.
func (s *Screen) EventHeader() {
	s.Linef(eventLine, "SEQ", "TIME", runewidth.FillRight("SUBJECT", 40), "EVENT")
}

// Event prints the gist of an event on one line.
func (s *Screen) Event(e api.Event) {
	var gist string
	switch e.Kind {
	case subjects.Publish:
		gist = inline(e.Data.Get("fun")) + " on " + inline(e.Data.Get("tgt")) + " by " + inline(e.Data.Get("user"))
	case subjects.Return:
		gist = e.Data.Get("return").String()
		if retcode := e.Data.Get("retcode"); pack.IsNonzero(retcode) {
			gist = "retcode " + retcode.String() + ": " + gist
		}
	case subjects.Expect:
		gist = "expects " + strings.Join(payload.Minions(e.Data), ",")
	case subjects.NoCache:
		gist = "results are not kept"
	default:
		gist = "set aside: " + e.Unreadable
	}
	if e.Direct {
		gist = "(direct, unredacted) " + gist
	}
	gist = runewidth.Truncate(Safe(gist[:min(len(gist), 1000)]), 2*maxCell, "…")
	s.Linef(eventLine, e.Seq, clock(e.Time), runewidth.FillRight(Safe(e.Subject), 40), gist)
}
