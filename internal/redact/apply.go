package redact

import (
	"fmt"
	"slices"
	"strings"

	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/result"
	"jobledger/subjects"
)

// A record lists this many masked paths, of this length, at most.
const maxPaths, maxPath = 1000, 500

// Apply returns a payload of the function fun without its secrets, and the
// paths that it masked. If there are none, it returns its very data.
func (r *Rules) Apply(fun []byte, p *result.Payload) (clean []byte, paths []string) {
	m := &masker{Rules: r}
	clean = m.payload(fun, p)
	if clean == nil {
		return p.Data, nil
	}
	return clean, m.masked
}

// A masker walks one payload. Each of its methods takes a value and returns it
// masked, or nil if it has nothing to mask: most values are never copied.
type masker struct {
	*Rules
	path   []step
	masked []string
}

// A step leads into a map by its encoded key, or else into a list.
type step struct {
	key   []byte
	index int
}

func (m *masker) payload(fun []byte, p *result.Payload) []byte {
	return m.each(p.Data, func(s step, value []byte) []byte {
		role := result.RoleOf(msgpack.Text(s.key))
		if role == result.HoldsValue && p.Wrapped() {
			return m.payload(fun, result.Decode(p.Kind, value))
		}
		return m.field(fun, role, value)
	})
}

// field masks a field of a job by what it holds.
func (m *masker) field(fun []byte, role result.Role, value []byte) []byte {
	switch role {
	case result.HoldsArguments:
		return m.perFunction(fun, value, m.argumentsOf)
	case result.HoldsOptions:
		return m.argument(value, false)
	case result.HoldsValue:
		return m.perFunction(fun, value, m.resultOf)
	case result.HoldsReturns:
		return m.each(value, func(_ step, data []byte) []byte { return m.payload(fun, result.Decode(subjects.Return, data)) })
	}
	return nil
}

// perFunction takes apart the arguments or results of a job of several
// functions. They are a list in the functions' order, or a map by function.
func (m *masker) perFunction(funs, value []byte, mask func(fun string, value []byte) []byte) []byte {
	if kind := msgpack.KindOf(value); msgpack.KindOf(funs) != msgpack.Array || kind != msgpack.Array && kind != msgpack.Map {
		return mask(msgpack.Text(funs), value)
	}
	names := slices.Collect(msgpack.Items(funs))
	return m.each(value, func(s step, part []byte) []byte {
		name := s.key
		if name == nil && s.index < len(names) {
			name = names[s.index]
		}
		return mask(msgpack.Text(name), part)
	})
}

func (m *masker) argumentsOf(fun string, args []byte) []byte {
	// A probe's argument is the JID that ties it to its job.
	whole := m.arguments.covers(fun) && fun != result.Probe
	switch {
	case msgpack.KindOf(args) != msgpack.Array && whole:
		return m.hide(args)
	case msgpack.KindOf(args) != msgpack.Array:
		return m.argument(args, true)
	}
	return m.each(args, func(_ step, arg []byte) []byte {
		switch {
		case !whole:
			return m.argument(arg, true)
		case !result.IsKeywords(arg):
			return m.hide(arg)
		}
		return m.each(arg, func(_ step, value []byte) []byte { return m.hide(value) })
	})
}

// argument masks by key and by pattern, at any depth.
func (m *masker) argument(value []byte, outermost bool) []byte {
	if msgpack.IsText(value) {
		return m.retext(value, m.matches(m.assignments(msgpack.Text(value), outermost)))
	}
	// Lists of variables often spell a key and its value as two entries.
	name := msgpack.Text(msgpack.Get(value, "name"))
	return m.each(value, func(s step, inner []byte) []byte {
		if key := msgpack.Text(s.key); key != "" && m.secret(key) || key == "value" && name != "" && m.secret(name) {
			return m.hide(inner)
		}
		return m.argument(inner, false)
	})
}

func (m *masker) resultOf(fun string, value []byte) []byte {
	switch {
	case m.results.covers(fun) && fun != result.Probe, len(m.results) > 0 && slices.Contains(result.BareCopies, fun):
		return m.put(msgpack.FromText(result.Masked))
	case fun == result.ScheduleList && msgpack.IsText(value):
		return m.argument(value, false)
	case result.ReportsOnJobs(fun):
		return m.report(value)
	}
	return m.result(value)
}

// report masks a result that describes other jobs, each by its own function.
func (m *masker) report(value []byte) []byte {
	if msgpack.IsText(value) {
		return m.result(value)
	}
	fun := result.ReportedFun(value)
	return m.each(value, func(s step, inner []byte) []byte {
		if role := result.ReportedRoleOf(msgpack.Text(s.key)); fun != nil && role != 0 {
			return m.field(fun, role, inner)
		}
		return m.report(inner)
	})
}

// result masks by pattern alone.
func (m *masker) result(value []byte) []byte {
	switch {
	case len(m.values) == 0:
		return nil
	case msgpack.IsText(value):
		return m.retext(value, m.matches(msgpack.Text(value)))
	}
	return m.each(value, func(_ step, inner []byte) []byte { return m.result(inner) })
}

// hide masks a value whole, unless it is a switch or nothing.
func (m *masker) hide(value []byte) []byte {
	if kind := msgpack.KindOf(value); kind == msgpack.Bool || kind == msgpack.Null {
		return nil
	}
	return m.put(msgpack.FromText(result.Masked))
}

func (m *masker) retext(value []byte, text string) []byte {
	if msgpack.Is(value, text) {
		return nil
	}
	return m.put(msgpack.Retext(value, text))
}

// put notes that the value at the current path gives way to a masked one.
func (m *masker) put(masked []byte) []byte {
	switch n := len(m.masked); {
	case n < maxPaths:
		if path := m.where(); n == 0 || m.masked[n-1] != path {
			m.masked = append(m.masked, path)
		}
	case n == maxPaths:
		m.masked = append(m.masked, "…")
	}
	return masked
}

// where returns the current path, such as arg[1].pillar.db_password.
func (m *masker) where() string {
	var path strings.Builder
	for _, s := range m.path {
		switch {
		case path.Len() > maxPath:
		case s.key == nil:
			fmt.Fprintf(&path, "[%d]", s.index)
		case msgpack.IsText(s.key):
			fmt.Fprintf(&path, ".%.*s", maxPath, msgpack.Text(s.key))
		default:
			fmt.Fprintf(&path, ".%.*s", maxPath, msgpack.AppendJSON(nil, s.key))
		}
	}
	return path.String()[1:min(path.Len(), maxPath)]
}

// each masks the items of a list or the entries of a map.
func (m *masker) each(value []byte, mask func(step, []byte) []byte) []byte {
	var parts [][]byte
	changed := false
	keep := func(part, masked []byte) {
		if masked != nil {
			part, changed = masked, true
		}
		parts = append(parts, part)
	}
	m.path = append(m.path, step{})
	here := len(m.path) - 1
	for item := range msgpack.Items(value) {
		m.path[here] = step{index: len(parts)}
		keep(item, mask(m.path[here], item))
	}
	for key, inner := range msgpack.Pairs(value) {
		// A key can hold a secret too: a state's key has its command line.
		m.path[here] = step{key: key}
		var masked []byte
		if text := msgpack.Text(key); here > 0 && len(m.values) > 0 && m.matches(text) != text {
			m.path[here].key = msgpack.Retext(key, m.matches(text))
			masked = m.put(m.path[here].key)
		}
		keep(key, masked)
		keep(inner, mask(step{key: key}, inner))
	}
	m.path = m.path[:here]
	switch {
	case !changed:
		return nil
	case msgpack.KindOf(value) == msgpack.Array:
		return msgpack.List(parts...)
	}
	return msgpack.MapOf(parts...)
}
