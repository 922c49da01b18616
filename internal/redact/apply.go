package redact

import (
	"fmt"
	"slices"
	"strings"

	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/result"
)

// A record lists this many masked paths, of this length, at most.
const maxPaths, maxPath = 1000, 500

// Apply returns a payload of the function fun without its secrets, and the
// paths that it masked. If there are none, it returns data itself.
func (r *Rules) Apply(fun, data []byte) (clean []byte, paths []string) {
	m := &masker{Rules: r}
	clean = m.payload(fun, data)
	if clean == nil {
		return data, nil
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

// options are the fields in which a caller's settings travel beside the arguments.
var options = []string{"kwarg", "kwargs", "ret_kwargs", "executor_opts", "metadata"}

func (m *masker) payload(fun, data []byte) []byte {
	return m.each(data, func(s step, value []byte) []byte {
		switch key := msgpack.Text(s.key); {
		case key == "arg", key == "fun_args":
			return m.perFunction(fun, value, m.argumentsOf)
		case slices.Contains(options, key):
			return m.argument(value, false)
		case key == "return" && result.Envelope(data) != nil:
			return m.payload(fun, value)
		case key == "return":
			return m.perFunction(fun, value, m.resultOf)
		}
		return nil
	})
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
		case !msgpack.IsTrue(msgpack.Get(arg, "__kwarg__")):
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
	case m.results.covers(fun) && fun != result.Probe, len(m.results) > 0 && slices.Contains(bareCopies, fun):
		return m.put(msgpack.FromText(result.Masked))
	case fun == "schedule.list" && msgpack.IsText(value): // its jobs, as YAML
		return m.argument(value, false)
	case result.ReportsOnJobs(fun):
		return m.report(value)
	}
	return m.result(value)
}

// bareCopies answer with other jobs' results, and do not say of which function.
var bareCopies = []string{"runner.jobs.lookup_jid", "jobs.lookup_jid", "ret.get_jid", "ret.get_fun"}

// report masks a result that describes other jobs, each by its own function.
func (m *masker) report(value []byte) []byte {
	if msgpack.IsText(value) {
		return m.result(value)
	}
	var fun []byte
	for _, key := range []string{"fun", "Function", "function"} {
		if fun == nil {
			fun = msgpack.Get(value, key)
		}
	}
	return m.each(value, func(s step, inner []byte) []byte {
		switch key := msgpack.Text(s.key); {
		case fun == nil:
		case key == "arg", key == "args", key == "fun_args", key == "Arguments":
			return m.perFunction(fun, inner, m.argumentsOf)
		case key == "Metadata", slices.Contains(options, key):
			return m.argument(inner, false)
		case key == "Result":
			return m.each(inner, func(_ step, returned []byte) []byte { return m.payload(fun, returned) })
		case key == "return":
			return m.perFunction(fun, inner, m.resultOf)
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
