package web

import (
	"cmp"
	"fmt"
	"html/template"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/mattn/go-runewidth"

	"jobledger/internal/api"
	"jobledger/internal/result"
	"jobledger/internal/ui/terminal"
	"jobledger/ledger"
	"jobledger/projections/job"
	"jobledger/subjects"
)

var functions = template.FuncMap{
	// Escaping keeps text from being markup. These also show what would be invisible.
	"text":    func(s string) string { return clip(s, 2000) },
	"clip":    clip,
	"inline":  func(value ledger.Value) string { return clip(terminal.Inline(value), 200) },
	"through": terminal.AnswersThrough,
	"shares":  func(s api.Summary) []share { return sharesOf(s.Counts) },
	"returned": func(s api.Summary) string {
		returned, total := s.Progress()
		return number(returned) + " of " + number(total)
	},
	"number":  number,
	"count":   count,
	"bytes":   func(n int) string { return humanize.Bytes(uint64(n)) },
	"millis":  func(ms float64) string { return cmp.Or(terminal.Millis(ms), "0 ms") },
	"id":      func(s string) string { return clip(s, subjects.MaxID) },
	"exactly": exactly,
	"blame": func(firstFailed, lastPassed *api.Run) string {
		return clip(terminal.Blame(firstFailed, lastPassed), 600)
	},
	"revision":  func(r *result.Revision) string { return clip(terminal.RevisionText(r), 300) },
	"movement":  terminal.Movement,
	"author":    terminal.Author,
	"ending":    terminal.EndingText,
	"why":       terminal.WhyDifferent,
	"clock":     func(t api.Time) string { return clock(t.Parse()) },
	"gap":       func(g api.Gap) string { return terminal.Gap(g, func(t api.Time) string { return clock(t.Parse()) }) },
	"forMinion": func(message, minion string) string { return strings.ReplaceAll(message, "<minion>", minion) },
	"sample":    sampleOf,
	"key":       key,
	"version":   sync.OnceValue(version),
}

// clip returns safe text, of at most a width.
func clip(s string, width int) string {
	if len(s) <= width {
		return terminal.Safe(s)
	}
	return runewidth.Truncate(terminal.Safe(s[:min(len(s), 8*width)]), width, "…")
}

func number(n int) string { return humanize.Comma(int64(n)) }

// count returns "1 minion" or "2,000 minions".
func count(n int, noun string) string { return number(n) + " " + english.PluralWord(n, noun, noun+"s") }

// clock returns a time in the server's zone, which filters are read in too.
func clock(t time.Time) string {
	if t.IsZero() { // that of a lost event
		return "unknown"
	}
	return t.Local().Format("2006-01-02 15:04:05 MST")
}

// Ago returns how long a time was before the moment that is shown.
func (req *request) Ago(t api.Time) string {
	switch age := req.Now.Sub(t.Parse()); {
	case age < -time.Minute:
		return clock(t.Parse())
	case age < time.Minute:
		return "just now"
	case age < 2*time.Hour:
		return fmt.Sprintf("%d min ago", age/time.Minute)
	case age < 48*time.Hour:
		return fmt.Sprintf("%d h ago", age/time.Hour)
	default:
		return fmt.Sprintf("%d days ago", age/(24*time.Hour))
	}
}

// A share is one verdict's part of a bar, in percent.
type share struct {
	Verdict  job.Verdict
	N        int
	X, Width float64
}

// barOrder fills a bar from the left, the worst first. What is still pending is at its end.
var barOrder = []job.Verdict{job.Failed, job.Missing, job.Drifted, job.Changed, job.OK, job.Pending, ""}

// sharesOf lets no share be too thin to see.
func sharesOf(counts map[job.Verdict]int) (shares []share) {
	const least = 1.5
	var total int
	for _, verdict := range barOrder {
		if n := counts[verdict]; n > 0 {
			total, shares = total+n, append(shares, share{Verdict: verdict, N: n})
		}
	}
	var x float64
	for i, s := range shares {
		width := least + (100-least*float64(len(shares)))*float64(s.N)/float64(total)
		shares[i].X, shares[i].Width, x = x, width, x+width
	}
	return shares
}

// A sample is the start of a list of names.
type sample struct {
	Names []string
	More  int
}

func sampleOf(names []string, n int) sample {
	if len(names) <= n+1 {
		return sample{Names: names}
	}
	return sample{names[:n], len(names) - n}
}
