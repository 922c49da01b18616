package terminal

import (
	"fmt"
	"strings"
	"time"

	"github.com/mattn/go-runewidth"

	"jobledger/internal/api"
	"jobledger/projections/job"
)

// Progress draws a job's progress over the terminal's current line.
func (s *Screen) Progress(j api.Summary, waited time.Duration) {
	text := "waiting for the job to appear"
	if _, total := j.Progress(); total > 0 {
		done, width := total-j.Counts[job.Pending], min(30, s.width/4)
		filled := done * width / total
		plain := Screen{}
		text = fmt.Sprintf("[%s%s] %d/%d%s", strings.Repeat("█", filled), strings.Repeat("░", width-filled), done, total, plain.verdictCounts(j, "  "))
	}
	s.Status(fmt.Sprint(text, "  ", waited.Round(time.Second), unlessEmpty("  %s", Safe(j.Stage))))
}

// Status draws a safe line over the terminal's current one, which "" clears. It stays
// off the last column, where a terminal would wrap. A pipe or a file gets nothing.
func (s *Screen) Status(text string) {
	if !s.IsTerminal() {
		return
	}
	_, _ = fmt.Fprint(s, "\r", runewidth.FillRight(runewidth.Truncate(text, s.width-1, "…"), s.width-1), "\r")
	_ = s.Flush() // a progress bar is not worth an error
}
