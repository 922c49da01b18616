package display

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/mattn/go-runewidth"
	"golang.org/x/term"
)

// A Screen is where output goes: a terminal, a pipe or a file. Its methods
// return no errors; [Screen.Flush] reports the first.
type Screen struct {
	*bufio.Writer
	// width is 0 unless this is a terminal. Only then is anything cut to fit.
	width int
	color bool
}

// New returns a screen on w, in colour if w is a terminal and NO_COLOR is unset.
func New(w io.Writer) *Screen {
	s := &Screen{Writer: bufio.NewWriter(w)}
	if f, ok := w.(*os.File); ok && term.IsTerminal(int(f.Fd())) {
		if s.width, _, _ = term.GetSize(int(f.Fd())); s.width <= 0 {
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

// colors are the SGR codes of verdicts and statuses.
var colors = map[string]string{"ok": "32", "failed": "31", "pending": "2", "running": "34"}

// paint gives text the colour of a verdict or status.
func (s *Screen) paint(verdict, text string) string {
	if code := colors[verdict]; s.color && code != "" {
		return "\x1b[" + code + "m" + text + "\x1b[0m"
	}
	return text
}

// A column describes one column of a table.
type column struct {
	title string
	// least is the width down to which the column may be cut; 0 is never.
	least int
	// verdicts are painted.
	verdicts bool
}

// maxCell bounds a column that may be cut, also in a pipe: one long target
// list would otherwise pad every row.
const maxCell = 80

// table prints rows of unsafe text under their titles.
func (s *Screen) table(columns []column, rows [][]string) {
	titles := make([]string, len(columns))
	widths := make([]int, len(columns))
	for i, c := range columns {
		titles[i] = c.title
	}
	rows = append([][]string{titles}, rows...)
	for _, row := range rows {
		for i := range row {
			if row[i] = Safe(row[i]); row[i] == "" {
				row[i] = "-"
			}
			if widths[i] = max(widths[i], runewidth.StringWidth(row[i])); columns[i].least > 0 {
				widths[i] = min(widths[i], maxCell)
			}
		}
	}
	s.narrow(columns, widths)
	for _, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			cell = runewidth.Truncate(cell, widths[i], "…")
			padding := strings.Repeat(" ", widths[i]-runewidth.StringWidth(cell)+2)
			if columns[i].verdicts {
				cell = s.paint(cell, cell)
			}
			line.WriteString(cell + padding)
		}
		s.Linef("%s", strings.TrimRight(line.String(), " "))
	}
}

// narrow takes from the widest columns that can give, until the table fits.
func (s *Screen) narrow(columns []column, widths []int) {
	total := 2 * (len(widths) - 1)
	for _, w := range widths {
		total += w
	}
	for ; s.width > 0 && total > s.width; total-- {
		widest := -1
		for i, c := range columns {
			if c.least > 0 && widths[i] > c.least && (widest < 0 || widths[i] > widths[widest]) {
				widest = i
			}
		}
		if widest < 0 {
			return
		}
		widths[widest]--
	}
}
