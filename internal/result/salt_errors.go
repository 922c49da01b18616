package result

import (
	"cmp"
	"slices"
	"strings"

	"jobledger/internal/encoding/msgpack"
)

const (
	traceback = "Traceback (most recent call last)"
	busy      = "another state run was under way"
)

// failure returns the error that Salt put in place of a result, if it did.
// Older minions and some routes send these with no retcode, or with 0.
func (c call) failure() string {
	text := lines(c.value)
	starts := func(prefixes ...string) bool {
		return msgpack.IsText(c.value) && slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(text, p) })
	}
	switch {
	case isZero(c.retcode) && (strings.HasPrefix(c.fun, "cmd.") || c.fun == "test.echo"):
		// What a command prints is its own, whatever it looks like.
	case starts(traceback) && c.retcode == nil: // with 0, it is a file's or a log's
		return "exception: " + Gist(text)
	case starts("The minion function caused an exception", "Exception occurred in runner ", "Exception occurred in wheel "):
		_, what, _ := strings.Cut(Gist(text), ": ")
		return "exception: " + cmp.Or(what, Gist(text))
	case starts("'" + c.fun + "' is not available"):
		return "missing function: " + Gist(text)
	case starts("Passed invalid arguments to "+c.fun, "ERROR executing '"+c.fun+"'", "Command required for '"+c.fun+"'"):
		first, _, _ := strings.Cut(text, "\n")
		return first
	case RunsStates(c.fun) && strings.Contains(text, "is running as PID"):
		return busy
	case RunsStates(c.fun) && text != "":
		return "render error: " + Gist(text)
	case RunsStates(c.fun) && textAt(c.value, "name") == "Disabled":
		return "state runs are disabled"
	}
	return ""
}
