package result

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"jobledger/internal/encoding/msgpack"
)

// separator joins the parts of a state's key: module_|-id_|-name_|-function.
const separator = "_|-"

// DecodeRun returns the states in a function's result, or nil if that is no state run.
func DecodeRun(value []byte, test bool) (run Run) {
	for key, fields := range msgpack.Pairs(value) {
		if key := msgpack.Text(key); strings.Contains(key, separator) && key != noStates {
			if s := decodeState(key, fields, test); s != nil {
				run = append(run, s)
			}
		}
	}
	slices.SortStableFunc(run, func(a, b *StateResult) int { return cmp.Compare(a.order, b.order) })
	return run
}

// HasStates reports whether a result is a state run, whatever function gave it.
func HasStates(value []byte) bool {
	for key, fields := range msgpack.Pairs(value) {
		if strings.Contains(msgpack.Text(key), separator) && msgpack.Get(fields, "result") != nil {
			return true
		}
	}
	return false
}

// decodeState returns nil for an entry that has no result.
func decodeState(key string, fields []byte, test bool) *StateResult {
	s := &StateResult{Key: key, ID: key}
	var result []byte
	for name, v := range msgpack.Pairs(fields) {
		switch msgpack.Text(name) {
		case "result":
			result = v
		case "changes":
			s.Changes = v
		case "comment":
			s.Comment = prose(v)
		case "warnings":
			s.Warnings = v
		case "start_time":
			s.Started = msgpack.Text(v)
		case "duration":
			s.Millis = millis(v)
		case "__sls__":
			s.Source = msgpack.Text(v)
		case "__run_num__":
			s.order = msgpack.Number(v)
		case "__jid__":
			s.ChildJID = msgpack.Text(v)
		}
	}
	if result == nil {
		return nil
	}
	// A name may itself hold the separator.
	if parts := strings.Split(key, separator); len(parts) >= 4 {
		last := len(parts) - 1
		s.ID, s.Function, s.Name = parts[1], parts[0]+"."+parts[last], strings.Join(parts[2:last], separator)
	}
	s.Verdict = stateVerdict(result, msgpack.Len(s.Changes) > 0, test)
	s.Blocked = strings.HasPrefix(s.Comment, "One or more requisite failed")
	s.Skipped = s.Comment == "Not called, mocked" || strings.HasPrefix(s.Comment, "The state function ") && strings.Contains(s.Comment, " is currently disabled by ")
	// An onfail state is not idle: what it was there for has been mended.
	s.Idle = s.Verdict == OK && strings.HasPrefix(s.Comment, "State was not run because") && !strings.Contains(s.Comment, "onfail")
	if s.Verdict == Failed && !s.Blocked {
		s.why = whyState(s.Comment, s.Changes)
	}
	return s
}

// whyState reads a failed state. The comment of a command says only that it ran.
func whyState(comment string, changes msgpack.Value) string {
	// module.run has a command's results one level down.
	for _, inner := range msgpack.Pairs(changes) {
		if msgpack.Get(inner, "stderr") != nil {
			changes = inner
		}
	}
	output := whyOutput(textAt(changes, "stderr"), textAt(changes, "stdout"))
	switch ran := strings.HasPrefix(comment, "Command ") && strings.HasSuffix(strings.TrimSpace(comment), " run"); {
	case ran && output == "" && changes.Get("retcode") != nil:
		return "the command exited with " + changes.Get("retcode").String() + " and printed no error"
	case output == "":
		return cmp.Or(whyMessage(comment), "it gave no reason")
	case ran || comment == "":
		return output
	}
	return whyMessage(comment) + ": " + output
}

// lastingChanges leaves out what differs though a command did the same: its process, and
// the output of one that failed, for which its message stands.
func (s *StateResult) lastingChanges() msgpack.Value {
	if s.Changes.Get("pid") == nil {
		return s.Changes
	} else if s.Verdict == Failed {
		return s.Changes.Get("retcode")
	}
	return msgpack.Set(s.Changes, "pid", nil)
}

// prose returns any value as lines of text.
func prose(v msgpack.Value) string {
	var all []string
	switch msgpack.KindOf(v) {
	case msgpack.Absent, msgpack.Null, msgpack.Str, msgpack.Bin:
		return msgpack.Text(v)
	case msgpack.Array:
		for item := range msgpack.Items(v) {
			all = append(all, prose(item))
		}
	case msgpack.Map:
		for key, value := range msgpack.Pairs(v) {
			all = append(all, prose(key)+": "+prose(value))
		}
	default:
		return v.String()
	}
	return strings.Join(all, "\n")
}

// millis reads a duration, which some versions write as "1.5 ms".
func millis(v []byte) float64 {
	ms := msgpack.Number(v)
	if msgpack.IsText(v) {
		ms, _ = strconv.ParseFloat(strings.TrimSuffix(msgpack.Text(v), " ms"), 64)
	}
	if ms > 0 && ms < 1e12 {
		return ms
	}
	return 0
}

// lines returns a text, or a list of texts with one on each line.
func lines(v []byte) string {
	items, _ := texts(v)
	return cmp.Or(msgpack.Text(v), strings.Join(items, "\n"))
}

// Diff takes a file's diff out of the state's changes, if they have one.
func (s *StateResult) Diff() (diff, rest msgpack.Value) {
	if diff := s.Changes.Get("diff"); strings.Contains(msgpack.Text(diff), "\n") {
		return diff, msgpack.Set(s.Changes, "diff", nil)
	}
	return nil, s.Changes
}

// orchestrated returns the state run inside an orchestration's result, or nil.
func orchestrated(fun string, value msgpack.Value) msgpack.Value {
	switch {
	case fun == "runner.state.orchestrate_single", fun == "runner.state.orchestrate_high":
	case (OnMaster(fun) || fun == "state.orchestrate" || fun == "saltutil.runner") && textAt(value, "outputter") == "highstate" && value.Get("retcode") != nil:
		value = value.Get("data")
	default:
		return nil
	}
	for _, run := range msgpack.Pairs(value) { // under the master's id
		return run
	}
	return nil
}

// Unwrap returns the value of a return as people know it: a runner's or salt-ssh's
// without its envelope, and an orchestration's as its state run.
func Unwrap(fun, value, retcode msgpack.Value) msgpack.Value {
	name := msgpack.Text(fun)
	if OnMaster(name) || msgpack.KindOf(retcode) != msgpack.Int && fromSSH(value) {
		value = either(value.Get(ValueKey), value)
	}
	return either(orchestrated(name, value), value)
}
