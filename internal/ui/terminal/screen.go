package terminal

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/mattn/go-runewidth"
	"golang.org/x/term"

	"jobledger/internal/api"
)

// A Screen is where output goes: a terminal, a pipe or a file. Its methods
// return no errors; [Screen.Flush] reports the first.
type Screen struct {
	*bufio.Writer
	// width is 0 unless this is a terminal. Only then is anything cut to fit.
	width, height int
	color         bool
	csv           bool
}

// New returns a screen on w, in colour if w is a terminal and NO_COLOR is unset.
func New(w io.Writer) *Screen {
	s := &Screen{Writer: bufio.NewWriter(w)}
	if f, ok := w.(*os.File); ok && term.IsTerminal(int(f.Fd())) {
		s.width, s.height, _ = term.GetSize(int(f.Fd()))
		if s.width <= 0 {
			s.width = 80
		}
		s.color = os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	}
	return s
}

// IsTerminal reports whether a person is probably watching.
func (s *Screen) IsTerminal() bool { return s.width > 0 }

// Linef prints a line. Its arguments must be safe already.
func (s *Screen) Linef(format string, args ...any) { _, _ = fmt.Fprintf(s, format+"\n", args...) }

// put prints a text that is safe already.
func (s *Screen) put(text string) { _, _ = s.WriteString(text) }

// colors are the SGR codes of verdicts and statuses.
var colors = map[string]string{
	"ok": "32", "changed": "36", "drifted": "33", "failed": "31", "missing": "35", "silent": "35", "incomplete": "35", "pending": "2", "running": "34",
}

// paint gives text the colour of a verdict or status.
func (s *Screen) paint(verdict, text string) string {
	if code := colors[verdict]; s.color && code != "" {
		return "\x1b[" + code + "m" + text + "\x1b[0m"
	}
	return text
}

// fit cuts a safe line to the width of a terminal, or else to a generous one.
func (s *Screen) fit(line string, used int) string {
	return runewidth.Truncate(line, max(cmp.Or(s.width, 200)-used, 10), "…")
}

// UseCSV makes tables print as CSV, with times in UTC.
func (s *Screen) UseCSV() { s.csv = true }

// clock returns a time in the local zone, which it names.
func (s *Screen) clock(t api.Time) string {
	if s.csv || t == "" {
		return string(t)
	}
	return t.Parse().Local().Format("2006-01-02 15:04:05 MST")
}

// capture returns the lines that show would put on the screen.
func (s *Screen) capture(show func(*Screen)) []string {
	var text strings.Builder
	scratch := &Screen{Writer: bufio.NewWriter(&text), width: s.width}
	show(scratch)
	_ = scratch.Flush() // to memory
	return strings.FieldsFunc(text.String(), func(r rune) bool { return r == '\n' })
}
