package result

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// This file finds the lines that say why, among all that a failure has printed.

const (
	// Of a long text, so much is read at each end.
	whyWindow = 32 << 10
	whyLines  = 5
	whyWidth  = 1000
)

var (
	colour = regexp.MustCompile(`\x1b\[[0-9;]*[A-Za-z]`)
	// Python follows a warning with the line of code that caused it.
	pythonWarning = regexp.MustCompile(`(\.py:\d+: \w*Warning: .*\n)  \S.*`)
	// chatter comes with successes too, unless it is loud.
	chatter = regexp.MustCompile(`\b(WARN(ING)?|INFO|DEBUG|NOTICE)\b|(?i:(warn(ing)?|\b(notice|info|debug|hint|note))\s*[:\]])|^W: |^(- )?Running (scope )?as unit|^at \S+\(`)
	loud    = regexp.MustCompile(`(?i)\b(error|fatal)\s*[:\]]`)
	// A complaint is vague if it leaves the reason to other lines.
	complaint = regexp.MustCompile(`(?i)error|fatal|fail|exception|panic|emerg|denied|refused|not found|no such|no space|cannot|can't|could ?no?'?t|unable|invalid|timed? ?out|unreachable|does not exist|^E: ` +
		`|no route|closed by|reset by|already in use|expired|giving up|unknown|unexpected|unsupported|conflict|missing|is required|requires|nothing provides|depends: |trying to overwrite`)
	vague = regexp.MustCompile(`(?i)(fail(ed|ure)|error)\W*$|:$|exit(ed with)? (status|code)|error code|^make.*\*\*\*|for (more )?details|\b(above|below)\b` +
		`|could not read from remote|unable to correct problems|subprocess-exited`)
	// meter is curl's, which may run into its error.
	meter = regexp.MustCompile(`(?m)(^|\r) *(% Total .*|Dload +Upload .*|([\d.]+[kMG]? +){8}([\d:-]{7,8} +){3}[\d.]+[kMG]?)`)
	// excerpt is the part of a template that follows its error, and differs with the pillar.
	excerpt   = regexp.MustCompile(`(?s)\n---\n.*?(\n---(\n|$)|$)`)
	exception = regexp.MustCompile(`^[\w.]+(Error|Exception)\b`)
)

const traceback = "Traceback (most recent call last)"

// linesOf returns the distinct lines that are not blank, with single spaces.
func linesOf(text string) (lines []string) {
	if len(text) > 2*whyWindow {
		head, tail := text[:whyWindow], text[len(text)-whyWindow:]
		if end, start := strings.LastIndexByte(head, '\n'), strings.IndexByte(tail, '\n'); end > 0 && start >= 0 && start < whyWindow/2 {
			// Half a line would differ from run to run.
			text = head[:end] + loudLine(text[end:len(text)-len(tail)+start+1]) + tail[start:]
		} else {
			text = head + " … " + tail
		}
	}
	if strings.Contains(text, "% Total") {
		text = meter.ReplaceAllString(text, "\n")
	}
	if strings.Contains(text, "Warning: ") {
		text = pythonWarning.ReplaceAllString(text, "$1")
	}
	if strings.Contains(text, "\x1b") {
		text = colour.ReplaceAllString(text, "")
	}
	seen := map[string]bool{"": true}
	for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		line = strings.Join(strings.Fields(line), " ")
		if !seen[line] {
			seen[line], lines = true, append(lines, line)
		}
	}
	return lines
}

// loudLine returns the first line that is plainly an error, with the line break before it. It is fast on any length.
func loudLine(text string) string {
	for _, word := range []string{"FATAL", "fatal:", "ERROR", "Error:", "error:"} {
		if at := strings.Index(text, word); at >= 0 {
			line := text[strings.LastIndexByte(text[:at], '\n')+1:]
			line, _, _ = strings.Cut(line[:min(len(line), whyWidth)], "\n")
			return "\n" + line
		}
	}
	return ""
}

// withoutFrames replaces a Python traceback by its exception.
func withoutFrames(lines []string) []string {
	for i, line := range lines {
		if before, _, ok := strings.Cut(line, traceback); ok {
			end := len(lines) - 1
			for j := i + 1; j < len(lines); j++ {
				if exception.MatchString(lines[j]) {
					end = j
				}
			}
			return slices.Concat(lines[:i], []string{before + lines[end]}, lines[end+1:])
		}
	}
	return lines
}

func withoutChatter(lines []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return chatter.MatchString(line) && !loud.MatchString(line) })
}

// complaints returns the lines that complain, or nil unless one of them gives a reason.
// One that ends in a colon gives it on the next line.
func complaints(lines []string) (found []string) {
	for i, line := range lines {
		if complaint.MatchString(line) || i > 0 && strings.HasSuffix(lines[i-1], ":") && complaint.MatchString(lines[i-1]) {
			found = append(found, line)
		}
	}
	if !slices.ContainsFunc(found, func(line string) bool { return !vague.MatchString(line) }) {
		return nil
	}
	return found
}

func last(lines []string, n int) []string { return lines[max(len(lines)-n, 0):] }

// whyOutput returns why a command failed: the complaints on its standard error, or else its
// last words there. Its standard output counts only if the other gives no reason.
func whyOutput(stderr, stdout string) string {
	all := withoutFrames(linesOf(stderr))
	lines := withoutChatter(all)
	if found := complaints(lines); found != nil {
		return joinLines(found)
	}
	output := withoutChatter(withoutFrames(linesOf(stdout)))
	switch found := complaints(output); {
	case len(lines) > 0:
		return joinLines(append(slices.DeleteFunc(found, func(line string) bool { return !loud.MatchString(line) }), last(lines, 3)...))
	case found != nil:
		return joinLines(found)
	case len(output) > 0:
		return joinLines(last(output, 1))
	}
	return joinLines(last(all, 1))
}

// whyMessage returns the point of a message that was written to report a failure.
func whyMessage(text string) string {
	if strings.Contains(text, "\n---\n") {
		text = excerpt.ReplaceAllString(text, "\n")
	}
	lines := linesOf(text)
	lines = withoutFrames(lines)
	if len(lines) > 1 {
		lines = append(lines[:1], withoutChatter(lines[1:])...)
	}
	if len(lines) > whyLines {
		if found := complaints(lines[1:]); found != nil {
			lines = append(lines[:1], found...)
		}
	}
	return joinLines(lines)
}

// joinLines returns one line of valid text. Where it cuts, it keeps both ends.
func joinLines(lines []string) string {
	if len(lines) > whyLines {
		lines = slices.Concat(lines[:whyLines-2], lines[len(lines)-2:])
	}
	var b strings.Builder
	for i, line := range lines {
		switch {
		case i == 0:
		case strings.HasSuffix(lines[i-1], ":"), strings.HasSuffix(lines[i-1], "."):
			b.WriteString(" ")
		default:
			b.WriteString("; ")
		}
		if len(line) > whyWidth {
			line = strings.ToValidUTF8(line[:whyWidth/2]+" … "+line[len(line)-whyWidth/2:], "")
		}
		b.WriteString(line)
	}
	return strings.ToValidUTF8(b.String(), "\ufffd")
}

// Gist puts the start of a message on one line.
func Gist(text string) string { return strings.Join(strings.Fields(text[:min(len(text), 2000)]), " ") }

// MaxText bounds the texts that views keep of what users wrote.
const MaxText = 200

// Truncate returns s as short, valid text.
func Truncate(s string) string {
	s = strings.ToValidUTF8(s[:min(len(s), 2*MaxText)], "\ufffd")
	if len(s) <= MaxText {
		return s
	}
	end := MaxText
	for !utf8.RuneStart(s[end]) {
		end--
	}
	return s[:end] + "…"
}
