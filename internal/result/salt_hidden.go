package result

import (
	"fmt"
	"slices"
	"strings"

	"jobledger/internal/encoding/msgpack"
)

// Salt's shapes as a reader gets them who may see only some minions, or no results.

// Hidden stands for what a reader may not see.
const Hidden = "[hidden]"

// TargetFor returns a target that names only minions which pass a test, if there is one. An expression can name any.
func TargetFor(target msgpack.Value, sees func(string) bool) msgpack.Value {
	if sees == nil || target == nil || msgpack.Is(target, "*") || msgpack.KindOf(target) == msgpack.Null {
		return target
	}
	names, _ := texts(target)
	if msgpack.IsText(target) {
		names = strings.Split(msgpack.Text(target), ",")
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !sees(name) || strings.ContainsAny(name, " |[(") })
	switch {
	case len(names) == 0:
		return msgpack.FromText(Hidden)
	case msgpack.IsText(target):
		return msgpack.FromText(strings.Join(names, ","))
	}
	return listOf(names)
}

func listOf(names []string) msgpack.Value {
	list, _ := msgpack.Marshal(append([]string{}, names...)) // always encodes
	return list
}

// Outline returns of a function's result only the ids of its states and how each ended.
func Outline(fun, value, retcode msgpack.Value) msgpack.Value {
	if value == nil {
		return nil
	}
	var entries [][]byte
	for i, s := range DecodeRun(Unwrap(fun, value, retcode), false) {
		module, function, _ := strings.Cut(s.Function, ".")
		if s.Function == "" { // its key is no state's, and may be anything
			continue
		}
		state := map[string]any{"__id__": s.ID, "name": s.ID, "__sls__": s.Source, "__run_num__": i, "duration": s.Millis, "comment": Hidden}
		state["result"], state["changes"] = map[Verdict]any{OK: true, Changed: true, Failed: false}[s.Verdict], map[string]any{}
		if msgpack.Len(s.Changes) > 0 {
			state["changes"] = map[string]any{"changes": Hidden}
		}
		if t := s.Task; t != nil {
			state[taskKey] = Task{Status: t.Status, Play: t.Play, Role: t.Role, Line: t.Line, Handler: t.Handler}
		}
		name := s.ID
		if s.Name != s.ID || s.Task != nil { // one id can have several
			name = fmt.Sprint(Hidden, " ", i+1)
		}
		fields, _ := msgpack.Marshal(state) // always encodes
		entries = append(entries, msgpack.FromText(strings.Join([]string{module, s.ID, name, function}, separator)), fields)
	}
	if entries == nil {
		return msgpack.FromText(Hidden)
	}
	return msgpack.MapOf(entries...)
}

// Code returns a retcode or a success if it is just that, and else nil.
func Code(v msgpack.Value) msgpack.Value {
	if kind := msgpack.KindOf(v); kind == msgpack.Int || kind == msgpack.Bool {
		return v
	}
	return nil
}

// For returns the data for a reader who sees the minions that pass a test, and perhaps no results.
// It keeps only the fields that it knows.
func (p *Payload) For(sees func(string) bool, results bool) msgpack.Value {
	return msgpack.Rewrite(p.Data, func(key string, value []byte) []byte {
		switch key {
		case "jid", "id", "fun", "user", "tgt_type", "schedule", "_stamp", OutputterKey, RevisionKey:
			return value
		case "reason":
			if !results {
				return msgpack.FromText(WithoutQuote(p.Reason))
			}
			return value
		case "tgt":
			return TargetFor(value, sees)
		case MinionsKey:
			return listOf(slices.DeleteFunc(slices.Clone(p.Minions()), func(id string) bool { return sees != nil && !sees(id) }))
		case "retcode", "success":
			if !results {
				return Code(value)
			}
			return value
		case ValueKey:
			if !results {
				return Outline(p.Fun, value, p.Retcode)
			}
			return value
		case "arg", "fun_args", "metadata":
			if results {
				return value
			}
		}
		return nil
	})
}
