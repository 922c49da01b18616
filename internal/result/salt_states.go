package result

import (
	"bytes"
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
	// The states are allocated some at a time, since the map may hold anything else.
	const some = 128
	var room []StateResult
	for name, fields := range msgpack.Pairs(value) {
		key := msgpack.TextBytes(name)
		if !bytes.Contains(key, []byte(separator)) || string(key) == noStates {
			continue
		} else if len(room) == 0 {
			room = make([]StateResult, min(msgpack.Len(value)-len(run), some))
			run = slices.Grow(run, len(room))
		}
		if room[0].decode(key, fields, test) {
			run, room = append(run, &room[0]), room[1:]
		}
	}
	if len(run) == 0 {
		return nil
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

// decode leaves s alone, and reports false, for an entry that has no result.
func (s *StateResult) decode(key, fields []byte, test bool) bool {
	var result, changes, comment, warnings, started, duration, source, order, child, task, id []byte
	for name, v := range msgpack.Pairs(fields) {
		switch string(msgpack.TextBytes(name)) {
		case "result":
			result = v
		case "changes":
			changes = v
		case "comment":
			comment = v
		case "warnings":
			warnings = v
		case "start_time":
			started = msgpack.TextBytes(v)
		case "duration":
			duration = v
		case "__sls__":
			source = msgpack.TextBytes(v)
		case "__run_num__":
			order = v
		case "__jid__":
			child = v
		case taskKey:
			task = v
		case "__id__":
			id = v
		}
	}
	if result == nil {
		return false
	}
	s.Changes, s.Warnings, s.Comment = changes, warnings, prose(comment)
	s.Millis, s.order, s.ChildJID = millis(duration), msgpack.Number(order), msgpack.Text(child)
	s.setNames(key, source, started)
	s.Blocked = strings.HasPrefix(s.Comment, "One or more requisite failed")
	s.Skipped = s.Comment == "Not called, mocked" || strings.HasPrefix(s.Comment, "The state function ") && strings.Contains(s.Comment, " is currently disabled by ")
	if task != nil {
		s.decodeTask(task, id)
	}
	// Each task says whether it was only tried, since check_mode can differ from its run's.
	s.Verdict = stateVerdict(result, msgpack.Len(s.Changes) > 0 && s.Status() != taskRescued, test && task == nil)
	// An onfail state is not idle: what it was there for has been mended.
	s.Idle = s.Verdict == OK && strings.HasPrefix(s.Comment, "State was not run because") && !strings.Contains(s.Comment, "onfail")
	if s.Verdict == Failed && !s.Blocked {
		s.why = whyState(s.Comment, s.Changes)
	}
	return true
}

// setNames makes one string for all the short texts of a state.
func (s *StateResult) setNames(key, source, started []byte) {
	module, rest, _ := bytes.Cut(key, []byte(separator))
	id, rest, _ := bytes.Cut(rest, []byte(separator))
	// A name may itself hold the separator.
	cut := bytes.LastIndex(rest, []byte(separator))
	function := rest[min(cut+len(separator), len(rest)):]
	all := string(key) + string(source) + string(started) + string(module) + "." + string(function)
	s.Key, all = all[:len(key)], all[len(key):]
	s.Source, all = all[:len(source)], all[len(source):]
	s.Started, all = all[:len(started)], all[len(started):]
	s.ID = s.Key
	if cut >= 0 {
		s.ID, s.Name, s.Function = s.Key[len(module)+len(separator):][:len(id)], s.Key[len(key)-len(rest):][:cut], all
	}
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
	if msgpack.TextBytes(v) != nil {
		return msgpack.Text(v)
	}
	var all []string
	switch msgpack.KindOf(v) {
	case msgpack.Absent, msgpack.Null:
		return ""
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
