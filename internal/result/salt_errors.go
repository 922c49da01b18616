package result

import (
	"cmp"
	"slices"
	"strings"

	"jobledger/internal/encoding/msgpack"
)

// The shapes in which Salt reports a failure, other than by a retcode. Older minions, schedules,
// runners and salt-ssh send them with no retcode, or with 0.

// findFailure sets a's failure, if Salt put one in place of the result or inside it.
func (c call) findFailure(a *answer) {
	switch {
	case msgpack.KindOf(c.value) == msgpack.Map:
		a.failure, a.refused = c.errorInside()
		a.unknownSource = c.value.Get(noStates) != nil
	case strings.HasPrefix(c.fun, "cmd.") && strings.HasSuffix(c.fun, "retcode") && msgpack.IsNonzero(c.value) && !argumentsOf(c.args).has("ignore_retcode"):
		a.failure = "retcode " + c.value.String()
	case !c.printsFreely():
		a.failure, a.refused = c.errorInPlace()
	}
	if text := lines(c.value); a.failure == "" && RunsStates(c.fun) && text != "" {
		stateErrors(text, a)
	}
}

// printsFreely reports whether a text result is a command's own output, whatever it looks like.
func (c call) printsFreely() bool {
	return c.fun == rawShell || (isZero(c.retcode) || c.retcode == nil && c.overSSH) && (strings.HasPrefix(c.fun, "cmd.") || c.fun == "test.echo")
}

// errorInPlace reads a text that stands for the result. It reports true if the function was never run.
func (c call) errorInPlace() (failure string, refused bool) {
	text, fun := strings.TrimSpace(msgpack.Text(c.value)), BareName(c.fun)
	starts := func(prefixes ...string) bool {
		return slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(text, p) })
	}
	first, _, _ := strings.Cut(text, "\n")
	switch {
	case starts(traceback) && c.retcode == nil: // with 0, it is a file's or a log's
		return "exception: " + whyMessage(text), false
	case starts("The minion function caused an exception", "Exception occurred in runner ", "Exception occurred in wheel ", "An Exception occurred while executing "+fun):
		_, what, _ := strings.Cut(whyMessage(text), ": ")
		return "exception: " + cmp.Or(what, whyMessage(text)), false
	case starts("Unhandled exception running " + fun):
		return "exception: " + whyMessage(text), false
	case starts("'"+fun+"' is not available", "Function '"+fun+"' is unavailable", "Function '"+fun+"' is not supported for resource type"):
		return "missing function: " + whyMessage(text), true
	case starts("Passed invalid arguments to "+fun, "ERROR executing '"+fun+"'", "Command required for '"+fun+"'", "TypeError encountered executing "+fun),
		OnMaster(c.fun) && starts("Passed invalid arguments: "):
		return whyMessage(first), true
	case c.overSSH && starts("ssh: "):
		return whyMessage(text), true
	}
	return "", false
}

// stateErrors reads the messages that a state function gives in place of its states.
func stateErrors(text string, a *answer) {
	every := func(part string) bool {
		return !slices.ContainsFunc(strings.Split(text, "\n"), func(line string) bool { return !strings.Contains(line, part) })
	}
	switch {
	case strings.Contains(text, "is running as PID"):
		a.failure, a.refused = "another state run was under way", true
	case every("is currently disabled"), text == "Invalid function passed":
		a.failure, a.refused = whyMessage(text), true
	default:
		a.failure, a.unknownSource = "render error: "+whyMessage(text), every("No matching s") // sls, or salt environment
	}
}

// errorInside reads a map. It believes a key only of the functions that report by it: any other map may be a user's data.
func (c call) errorInside() (failure string, refused bool) {
	v := c.value
	module, function, _ := strings.Cut(BareName(c.fun), ".")
	switch comment := textAt(v, "comment"); {
	case RunsStates(c.fun) && (comment == "Disabled" || textAt(v, "name") == "Disabled"):
		return "state runs are disabled", true
	case RunsStates(c.fun) && strings.HasPrefix(comment, "Failed to queue job"):
		return comment, true
	case RunsStates(c.fun) && v.Get(noStates) != nil:
		return "no states to run: " + whyMessage(textAt(v.Get(noStates), "comment")), false
	case c.overSSH && c.fun != rawShell && v.Get("stderr") != nil && v.Get("pid") == nil && (msgpack.IsNonzero(v.Get("retcode")) || v.Get("_error") != nil):
		return "salt-ssh: " + cmp.Or(whyOutput(textAt(v, "stderr"), textAt(v, "stdout")), textAt(v, "_error"), "retcode "+v.Get("retcode").String()), true
	case module == "cmd" && msgpack.IsTrue(v.Get("cache_error")):
		return "the script could not be fetched", false
	case module == "pillar" && function != "get" && msgpack.Len(v.Get(PillarErrors)) > 0:
		return "pillar error: " + whyMessage(lines(v.Get(PillarErrors))), false
	case module == "cloud" && !strings.Contains(function, "query") && !strings.HasPrefix(function, "list_"):
		return cloudError(v, 3), false
	case module == "http" && function == "query" && truthy(v.Get("error")):
		return whyMessage(prose(v.Get("error"))), false
	case slices.Contains(dataModules, module) || IsLookup(c.fun) || msgpack.IsNonzero(c.retcode):
	case (c.fun == rawShell || v.Get("pid") != nil) && v.Get("stderr") != nil && msgpack.IsNonzero(v.Get("retcode")) && !argumentsOf(c.args).has("ignore_retcode"):
		return strings.TrimSuffix("retcode "+v.Get("retcode").String()+": "+whyOutput(textAt(v, "stderr"), ""), ": "), false
	case c.fun == "saltutil.cmd":
		for minion, answer := range msgpack.Pairs(v) {
			if code := msgpack.Value(answer).Get("retcode"); msgpack.IsNonzero(code) {
				return "retcode " + code.String() + " on " + Truncate(msgpack.Text(minion)), false
			}
		}
	case (c.unchecked || c.fun == "state.low") && (msgpack.IsFalse(v.Get("result")) || msgpack.IsFalse(v.Get("success"))):
		return cmp.Or(whyMessage(prose(either(v.Get("comment"), v.Get("message")))), "its result is false"), false
	}
	return "", false
}

const (
	// noStates is the state that a highstate makes up when the top file gives it none.
	noStates = "no_|-states_|-states_|-None"
	// rawShell is the function of `salt-ssh --raw-shell`.
	rawShell = "ssh._raw"
)

// dataModules return what somebody has stored.
var dataModules = []string{"grains", "pillar", "config", "mine", "data", "defaults", "sdb", "cache", "slsutil", "vault", "ret", "test"}

// cloudError finds salt-cloud's Error, which lies under a machine's name, and that under its provider and driver.
func cloudError(v msgpack.Value, depth int) string {
	if found := v.Get("Error"); truthy(found) && (msgpack.IsText(found) || msgpack.KindOf(found) == msgpack.Map) {
		return whyMessage(prose(found))
	}
	for _, inner := range msgpack.Pairs(v) {
		if depth == 0 {
			break
		} else if found := cloudError(inner, depth-1); found != "" {
			return found
		}
	}
	return ""
}
