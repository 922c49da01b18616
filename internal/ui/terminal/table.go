package terminal

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"jobledger/internal/api"

	"github.com/mattn/go-runewidth"
)

// A column describes one column of a table.
type column struct {
	title string
	// least is the width down to which the column may be cut; 0 is never.
	least int
	// verdicts are painted, by their first word.
	verdicts bool
	// spare, if not 0, is the column's turn to be dropped when cutting is not enough.
	spare int
}

// maxCell bounds a column that may be cut, also in a pipe: one long target
// list would otherwise pad every row.
const maxCell = 80

// table prints rows of unsafe text under their titles.
func (s *Screen) table(columns []column, rows [][]string) {
	if s.csv {
		s.spreadsheet(columns, rows)
		return
	}
	titles := api.List(columns, func(c column) string { return c.title })
	widths := make([]int, len(columns))
	rows = append([][]string{titles}, rows...)
	for _, row := range rows {
		for i := range row {
			row[i] = Safe(row[i])
			if row[i] == "" {
				row[i] = "-"
			}
			widths[i] = max(widths[i], runewidth.StringWidth(row[i]))
			if columns[i].least > 0 {
				widths[i] = min(widths[i], maxCell)
			}
		}
	}
	s.narrow(columns, widths)
	for _, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			if widths[i] == 0 {
				continue
			}
			cell = runewidth.Truncate(cell, widths[i], "…")
			padding := strings.Repeat(" ", widths[i]-runewidth.StringWidth(cell)+2)
			if columns[i].verdicts {
				verdict, _, _ := strings.Cut(cell, " ")
				cell = s.paint(verdict, cell)
			}
			line.WriteString(cell + padding)
		}
		s.Linef("%s", strings.TrimRight(line.String(), " "))
	}
}

// narrow takes from the widest columns that can give, until the table fits.
// A column that it drops gets no width.
func (s *Screen) narrow(columns []column, widths []int) {
	total, least := -2, -2
	floor := func(i int) int { return min(widths[i], cmp.Or(columns[i].least, widths[i])) + 2 }
	for i, w := range widths {
		total, least = total+w+2, least+floor(i)
	}
	for turn := 1; turn <= len(columns) && s.width > 0 && least > s.width; turn++ {
		if i := slices.IndexFunc(columns, func(c column) bool { return c.spare == turn }); i >= 0 {
			total, least, widths[i] = total-widths[i]-2, least-floor(i), 0
		}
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

// spreadsheet prints a table as CSV, or without columns more of its rows. A cell that a spreadsheet would take for a
// formula gets an apostrophe, which makes it text.
func (s *Screen) spreadsheet(columns []column, rows [][]string) {
	titles := api.List(columns, func(c column) string { return strings.ReplaceAll(strings.ToLower(c.title), " ", "_") })
	if columns != nil {
		rows = append([][]string{titles}, rows...)
	}
	for _, row := range rows {
		for i, cell := range row {
			if i > 0 {
				s.put(",")
			}
			s.cell(cell)
		}
		s.put("\n")
	}
}

// cell prints one as encoding/csv would, which needs a safe copy of all that a minion has returned.
func (s *Screen) cell(text string) {
	var start string // of the safe text, without spaces
	for part := range safeParts(text) {
		start = strings.TrimSpace(part)
		if start != "" {
			break
		}
	}
	formula := start != "" && strings.IndexAny(start[:1], "=+-@") == 0
	first, _ := utf8.DecodeRuneInString(text[:safePrefix(text[:min(len(text), utf8.UTFMax)])])
	quoted := strings.ContainsAny(text, `",`) || text == `\.` || unicode.IsSpace(first) && !formula
	if quoted {
		s.put(`"`)
		defer s.put(`"`)
	}
	if formula {
		s.put("'")
	}
	for part := range safeParts(text) {
		_, _ = quoteDoubler.WriteString(s, part) // Flush reports it
	}
}

var quoteDoubler = strings.NewReplacer(`"`, `""`)
