package job

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/result"
	"jobledger/ledger"
)

// Judge returns the outcome of one return's data, by the rules of the view.
func Judge(data ledger.Value) Outcome { return judge(data).Outcome }

// A judgement is an outcome, with the states that it was drawn from.
type judgement struct {
	Outcome
	states []result.State
	// stateRun is also true of a run that failed before its first state.
	stateRun bool
}

// A call is what one function of a job was given, and what it answered.
type call struct {
	fun                           string
	args, value, retcode, success ledger.Value
}

func judge(data ledger.Value) judgement {
	envelope := result.Envelope(data)
	if envelope != nil && !msgpack.IsNonzero(data.Get("retcode")) && !msgpack.IsFalse(data.Get("success")) {
		data = envelope
	} else {
		envelope = nil
	}
	fun := data.Get("fun")
	c := call{msgpack.Text(fun), data.Get("fun_args"), data.Get("return"), data.Get("retcode"), data.Get("success")}
	switch {
	case envelope != nil:
		// A runner sets its exit code by returning it.
		if inner := c.value.Get("retcode"); !msgpack.IsNonzero(c.retcode) && msgpack.KindOf(inner) == msgpack.Int {
			c.retcode = inner
		}
		if run := result.Orchestrated(c.value); run != nil {
			c.fun, c.value = "state.orchestrate", run
		}
	case several(c.retcode), several(c.success), several(fun) && several(c.value):
		return c.judgeEach(fun)
	}
	j := c.judge()
	// Salt gives False the retcode 0, and it is how service.start and its like fail.
	if j.Verdict == OK && msgpack.IsFalse(c.value) && result.RolloutOf(result.Metadata(data)).Parent != "" {
		j.Verdict, j.Reason = Failed, "the step returned False"
	}
	return j
}

func several(field ledger.Value) bool { return msgpack.Len(field) > 0 && !msgpack.IsText(field) }

// judgeEach judges a job of several functions by the worst of them. Its fields
// are maps by function, or lists if the minion has multifunc_ordered.
func (c call) judgeEach(funs ledger.Value) judgement {
	var names []string
	for name := range msgpack.Items(funs) {
		names = append(names, msgpack.Text(name))
	}
	for _, field := range []ledger.Value{c.retcode, c.success} {
		if names == nil && several(field) {
			for name := range msgpack.Pairs(field) {
				names = append(names, msgpack.Text(name))
			}
			names = append(names, make([]string, msgpack.Len(field)-len(names))...)
		}
	}
	names = names[:min(len(names), maxFunctions)]

	var all judgement
	for i, name := range names {
		part := func(field ledger.Value) ledger.Value {
			switch msgpack.KindOf(field) {
			case msgpack.Map:
				return field.Get(name)
			case msgpack.Array:
				return msgpack.At(field, i)
			}
			return field
		}
		if i > slices.Index(names, name) && msgpack.KindOf(c.value) == msgpack.Map {
			continue // a map holds one answer for a repeated function
		}
		j := call{name, msgpack.At(c.args, i), part(c.value), part(c.retcode), part(c.success)}.judge()
		if severity(j.Verdict) > severity(all.Verdict) {
			all.Verdict, all.Reason = j.Verdict, truncate(cmp.Or(name, fmt.Sprint("function ", i+1))+": "+j.Reason)
		}
		all.states, all.stateRun = append(all.states, j.states...), all.stateRun || j.stateRun
	}
	if severity(all.Verdict) <= severity(OK) {
		all.Verdict, all.Reason = OK, "no function failed"
	}
	all.States = count(all.states)
	return all
}

// maxFunctions bounds the work of judging one return.
const maxFunctions = 1000

func severity(v Verdict) int { return slices.Index([]Verdict{OK, Changed, Drifted, Failed}, v) }

// judge believes the most specific evidence: the states, then the shape of the
// return, then the retcode, then success. An absent success is no failure, and
// neither is an empty or false return.
func (c call) judge() judgement {
	if result.IsPlaceholder(c.value) {
		c.value = nil
	}
	j := judgement{states: result.ParseStates(c.value, c.isTest())}
	j.States, j.stateRun = count(j.states), j.states != nil || runsStates(c.fun)
	n := cmp.Or(j.States, &States{})
	complaint := c.complaint()
	if complaint == busy {
		j.stateRun = false // it says nothing of the minion's states
	}
	switch {
	case n.Failed > 0:
		j.Verdict, j.Reason = Failed, fmt.Sprintf("%d of %s failed: %s", n.Failed, plural(n.Total), firstFailure(j.states))
	case n.Drifted > 0 && (msgpack.Number(c.retcode) == 0 || msgpack.Number(c.retcode) == 2):
		// Some versions give a test run the retcode of failed states.
		j.Verdict, j.Reason = Drifted, fmt.Sprintf("%d of %s would change", n.Drifted, plural(n.Total))
	case complaint != "":
		j.Verdict, j.Reason = Failed, complaint
	case msgpack.IsNonzero(c.retcode):
		j.Verdict, j.Reason = Failed, "retcode "+c.retcode.String()
	case msgpack.IsFalse(c.success):
		j.Verdict, j.Reason = Failed, "success is false"
	case n.Changed > 0:
		j.Verdict, j.Reason = Changed, fmt.Sprintf("%d of %s changed", n.Changed, plural(n.Total))
	case n.Total > 0:
		j.Verdict, j.Reason = OK, plural(n.Total)+", none changed"
	case msgpack.KindOf(c.retcode) == msgpack.Int:
		j.Verdict, j.Reason = OK, "retcode 0"
	default:
		j.Verdict, j.Reason = OK, "no failure was reported"
	}
	j.Reason = truncate(j.Reason)
	return j
}

func plural(n int) string {
	if n == 1 {
		return "1 state"
	}
	return fmt.Sprint(n, " states")
}

func count(all []result.State) *States {
	if all == nil {
		return nil
	}
	n := &States{Total: len(all)}
	for _, s := range all {
		n.Duration += time.Duration(s.Millis*1000+0.5) * time.Microsecond
		switch s.Result {
		case result.StateFailed:
			n.Failed++
		case result.StateChanged:
			n.Changed++
		case result.StateWouldChange:
			n.Drifted++
		}
	}
	return n
}

// firstFailure names a failed state: one that is to blame, if there is one.
func firstFailure(all []result.State) string {
	i := slices.IndexFunc(all, func(s result.State) bool { return s.Result == result.StateFailed && !s.Blocked() })
	if i < 0 {
		i = slices.IndexFunc(all, func(s result.State) bool { return s.Result == result.StateFailed })
	}
	id, _, _ := result.SplitKey(all[i].Key)
	return id
}

func (c call) isTest() bool {
	for arg := range msgpack.Items(c.args) {
		if msgpack.IsTrue(msgpack.Get(arg, "test")) || strings.EqualFold(msgpack.Text(arg), "test=true") {
			return true
		}
	}
	return c.fun == "state.test"
}

// runsStates reports whether fun returns state results when it works.
func runsStates(fun string) bool {
	name, ok := strings.CutPrefix(fun, "state.")
	return ok && slices.Contains([]string{
		"apply", "highstate", "sls", "sls_id", "top", "single", "high", "template", "template_str", "test", "pkg", "orchestrate",
	}, name)
}

const busy = "another state run was under way"

// complaint returns the error that Salt put in place of a result, if it did.
// Older minions and some routes send these with no retcode, or with 0.
func (c call) complaint() string {
	text := result.Lines(c.value)
	starts := func(prefixes ...string) bool {
		return msgpack.IsText(c.value) && slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(text, p) })
	}
	// What a command prints is its own, whatever it looks like.
	ownText := msgpack.KindOf(c.retcode) == msgpack.Int && !msgpack.IsNonzero(c.retcode) && (strings.HasPrefix(c.fun, "cmd.") || c.fun == "test.echo")
	switch {
	case ownText:
	case starts("Traceback (most recent call last)") && c.retcode == nil: // with 0, it is a file's or a log's
		return "exception: " + result.Gist(text)
	case starts("The minion function caused an exception", "Exception occurred in runner ", "Exception occurred in wheel "):
		_, what, _ := strings.Cut(result.Gist(text), ": ")
		return "exception: " + cmp.Or(what, result.Gist(text))
	case starts("'" + c.fun + "' is not available"):
		return "missing function: " + result.Gist(text)
	case starts("Passed invalid arguments to "+c.fun, "ERROR executing '"+c.fun+"'", "Command required for '"+c.fun+"'"):
		first, _, _ := strings.Cut(text, "\n")
		return first
	case runsStates(c.fun) && strings.Contains(text, "is running as PID"):
		return busy
	case runsStates(c.fun) && text != "":
		return "render error: " + result.Gist(text)
	case runsStates(c.fun) && msgpack.Text(c.value.Get("name")) == "Disabled":
		return "state runs are disabled"
	}
	return ""
}
