package input

import (
	"regexp"
	"strings"
	"sync"
)

var piece = regexp.MustCompile(`(?s)\[!?\]?[^\]]*\]|.`)

// Glob returns the test for a pattern. Every pattern also matches itself, so
// an id with brackets, or with a range that makes no sense, can be typed as it is.
//
// It matches as Salt's globs do: *, ? and [a-z] or [!a-z], with no special meaning
// for a slash or a backslash.
func Glob(pattern string) func(string) bool {
	prefix := GlobPrefix(pattern)
	// Most tests end at the prefix, so most patterns are never compiled.
	compile := sync.OnceValues(func() (*regexp.Regexp, error) {
		return regexp.Compile("(?s)^" + piece.ReplaceAllStringFunc(pattern, translate) + "$")
	})
	return func(s string) bool {
		if s == pattern || prefix == pattern || !strings.HasPrefix(s, prefix) {
			return s == pattern
		}
		re, err := compile()
		return err == nil && re.MatchString(s)
	}
}

func translate(p string) string {
	switch {
	case p == "*":
		return ".*"
	case p == "?":
		return "."
	case len(p) < 3 || p[0] != '[':
		return regexp.QuoteMeta(p)
	}
	if set, negated := strings.CutPrefix(p[1:len(p)-1], "!"); negated {
		return "[^" + regexp.QuoteMeta(set) + "]"
	}
	return "[" + regexp.QuoteMeta(p[1:len(p)-1]) + "]"
}

// GlobPrefix returns the text that every match of pattern starts with.
func GlobPrefix(pattern string) string {
	if i := strings.IndexAny(pattern, "*?["); i >= 0 {
		return pattern[:i]
	}
	return pattern
}
