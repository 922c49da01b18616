package redact

import (
	"strings"

	"jobledger/internal/result"
)

// matches masks what the value patterns find in text.
func (r *Rules) matches(text string) string {
	for _, re := range r.values {
		var out strings.Builder
		copied, group := 0, 2*min(re.NumSubexp(), 1)
		for _, match := range re.FindAllStringSubmatchIndex(text, -1) {
			from, to := match[group], match[group+1]
			if from < 0 { // a branch of the pattern that has no group
				from, to = match[0], match[1]
			}
			if from < to && !insideMask(text, from, to) {
				out.WriteString(text[copied:from] + result.Masked)
				copied = to
			}
		}
		if copied > 0 {
			text = out.String() + text[copied:]
		}
	}
	return text
}

func insideMask(text string, from, to int) bool {
	size := len(result.Masked)
	return to-from <= size && strings.Contains(text[max(to-size, 0):min(from+size, len(text))], result.Masked)
}
