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
		if key := msgpack.Text(key); strings.Contains(key, separator) {
			if s := decodeState(key, fields, test); s != nil {
				run = append(run, s)
			}
		}
	}
	slices.SortStableFunc(run, func(a, b *StateResult) int { return cmp.Compare(a.order, b.order) })
	return run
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
			s.Changes, s.Stderr = v, textAt(v, "stderr")
		case "comment":
			s.Comment = lines(v)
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
	return s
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
func orchestrated(value msgpack.Value) msgpack.Value {
	if textAt(value, "outputter") == "highstate" && value.Get("retcode") != nil {
		for _, run := range msgpack.Pairs(value.Get("data")) {
			return run
		}
	}
	return nil
}

// Unwrap returns the [Return.Value] of a function as people know it: a runner's
// without its envelope, and an orchestration's as its state run.
func Unwrap(fun, value msgpack.Value) msgpack.Value {
	if !OnMaster(msgpack.Text(fun)) || value.Get(ValueKey) == nil {
		return value
	}
	return either(orchestrated(value.Get(ValueKey)), value.Get(ValueKey))
}
