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

// Apply returns a payload without its secrets, and the paths that it masked. If there are none, it
// returns its very data. Job is the payload that names the function: p itself, or else its job's publish.
func (r *Rules) Apply(job, p *result.Payload) (clean []byte, paths []string) {
	m := &masker{Rules: r, defaults: true}
	return m.apply(job, p)
}

// ApplyForSalt is like Apply, but masks a result only by the configured rules, and where it
// echoes arguments. A master may keep that much for the programs that ask Salt for the result.
func (r *Rules) ApplyForSalt(job, p *result.Payload) []byte {
	clean, _ := (&masker{Rules: r}).apply(job, p)
	return clean
}

func (m *masker) apply(job, p *result.Payload) ([]byte, []string) {
	clean := orElse(m.payload(job.Fun, job.Args, p), p.Data)
	if e := newEchoes(m.found, clean); e != nil && m.defaults {
		m.kept = m.keep.match(result.BareName(msgpack.Text(job.Fun)))
		clean = m.echo(e, clean)
	}
	return clean, m.masked
}

func orElse(value, otherwise []byte) []byte {
	if value == nil {
		return otherwise
	}
	return value
}

// A masker walks one payload. Each of its methods takes a value and returns it
// masked, or nil if it has nothing to mask: most values are never copied.
type masker struct {
	*Rules
	// defaults is true while the default rules apply to results too. They do not if those are kept.
	defaults, kept bool
	// failed is true of a return whose retcode says so. A text in place of its answer is then an error.
	failed bool
	// rekey masks the key of a map.
	rekey func(string) string

	path   []step
	masked []string
	// found are the secrets so far.
	found []string
}

// A step leads into a map by its encoded key, or else into a list.
type step struct {
	key   []byte
	index int
}

func (m *masker) payload(fun, args []byte, p *result.Payload) []byte {
	m.failed = msgpack.IsNonzero(p.Retcode) && msgpack.IsText(fun)
	return m.each(p.Data, func(s step, value []byte) []byte {
		role := result.RoleOf(msgpack.Text(s.key))
		if role == result.HoldsValue && (p.Wrapped() || p.FromSSH()) {
			return m.payload(fun, args, result.Decode(p.Kind, value))
		}
		return m.field(fun, args, role, value)
	})
}

// field masks a field of a job by what it holds.
func (m *masker) field(fun, args []byte, role result.Role, value []byte) []byte {
	switch role {
	case result.HoldsArguments:
		return m.perFunction(fun, args, value, func(c call, args []byte) []byte { return m.argumentsOf(c.fun, args) })
	case result.HoldsOptions:
		return m.argument(value, inArgument)
	case result.HoldsValue:
		return m.perFunction(fun, args, value, m.resultOf)
	case result.HoldsReturns:
		return m.each(value, func(_ step, data []byte) []byte { return m.payload(fun, args, result.Decode(subjects.Return, data)) })
	case result.HoldsIdentity:
		return nil
	}
	return m.result(value, true)
}

// perFunction takes apart the arguments or results of a job of several
// functions. They are a list in the functions' order, or a map by function.
func (m *masker) perFunction(funs, args, value []byte, mask func(call, []byte) []byte) []byte {
	if kind := msgpack.KindOf(value); msgpack.KindOf(funs) != msgpack.Array || kind != msgpack.Array && kind != msgpack.Map {
		return mask(call{msgpack.Text(funs), args}, value)
	}
	var calls []call
	byName, each := map[string]call{}, slices.Collect(msgpack.Items(args))
	for name := range msgpack.Items(funs) {
		c := call{fun: msgpack.Text(name)}
		if len(calls) < len(each) {
			c.args = each[len(calls)]
		}
		calls, byName[c.fun] = append(calls, c), c
	}
	return m.each(value, func(s step, part []byte) []byte {
		if s.key == nil && s.index < len(calls) {
			return mask(calls[s.index], part)
		}
		return mask(call{msgpack.Text(s.key), byName[msgpack.Text(s.key)].args}, part)
	})
}

// text masks what the rules find in a text. In a result, the default rules may be off.
func (m *masker) text(text string, where place) string {
	found := m.matches(text)
	if where != inResult || m.defaults {
		found = append(found, m.secretsIn(text, where)...)
	}
	for _, s := range found {
		m.found = append(m.found, text[s.from:s.to])
	}
	return without(text, found)
}

// hide masks a value whole, unless it is a switch or nothing.
func (m *masker) hide(value []byte) []byte {
	if kind := msgpack.KindOf(value); kind == msgpack.Bool || kind == msgpack.Null || msgpack.Is(value, result.Masked) {
		return nil
	}
	m.remember(value)
	return m.put(msgpack.FromText(result.Masked))
}

// hideSecret is hide for the default rules, which leave what is harmless.
func (m *masker) hideSecret(value []byte) []byte {
	if text := msgpack.Text(value); msgpack.IsText(value) && m.harmless(text) && !strings.Contains(text, result.Masked) {
		return nil
	}
	return m.hide(value)
}

// remember notes the texts and numbers in a value as secrets.
func (m *masker) remember(value []byte) {
	switch msgpack.KindOf(value) {
	case msgpack.Str, msgpack.Bin:
		m.found = append(m.found, msgpack.Text(value))
	case msgpack.Int:
		m.found = append(m.found, msgpack.Value(value).String())
	}
	for item := range msgpack.Items(value) {
		m.remember(item)
	}
	for _, inner := range msgpack.Pairs(value) {
		m.remember(inner)
	}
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
	var parts [][]byte // from the first change on
	count, rekeyed := 0, false
	keep := func(part, masked []byte) {
		if masked != nil && parts == nil {
			parts = firstParts(value, count)
		}
		if parts != nil {
			parts = append(parts, orElse(masked, part))
		}
		count++
	}
	m.path = append(m.path, step{})
	here := len(m.path) - 1
	for item := range msgpack.Items(value) {
		m.path[here] = step{index: count}
		keep(item, mask(m.path[here], item))
	}
	for key, inner := range msgpack.Pairs(value) {
		m.path[here] = step{key: key}
		var masked []byte
		if clean := m.key(key); here > 0 && clean != nil {
			m.path[here].key, rekeyed = clean, true
			masked = m.put(clean)
		}
		keep(key, masked)
		keep(inner, mask(step{key: key}, inner))
	}
	m.path = m.path[:here]
	switch {
	case parts == nil:
		return nil
	case msgpack.KindOf(value) == msgpack.Array:
		return msgpack.List(parts...)
	case rekeyed:
		tellKeysApart(parts)
	}
	return msgpack.MapOf(parts...)
}

// firstParts returns the first n of a list's items, or of a map's keys and values.
func firstParts(value []byte, n int) [][]byte {
	parts := slices.AppendSeq(make([][]byte, 0, 2*msgpack.Len(value)), msgpack.Items(value))
	for key, inner := range msgpack.Pairs(value) {
		parts = append(parts, key, inner)
	}
	return parts[:n]
}

// key masks a map's key, which can hold a secret too: a state's key has its command line.
func (m *masker) key(key []byte) []byte {
	if m.rekey == nil && m.quiet(key) {
		return nil
	}
	rekey := m.rekey
	if rekey == nil {
		rekey = func(text string) string { return m.text(text, inResult) }
	}
	if clean := result.EditKey(msgpack.Text(key), rekey); msgpack.IsText(key) && !msgpack.Is(key, clean) {
		return msgpack.Retext(key, clean)
	}
	return nil
}

// quiet reports whether no rule for keys or text can find anything in a value.
func (m *masker) quiet(value []byte) bool {
	return len(m.keys)+len(m.values) == 0 && !hasKeyword(value)
}

// tellKeysApart numbers the keys that differed only in their secrets, so that no entry hides another.
func tellKeysApart(entries [][]byte) {
	seen := map[string]int{}
	for i := 0; i < len(entries); i += 2 {
		key := msgpack.Text(entries[i])
		seen[key]++
		if end := strings.LastIndex(key, result.Masked) + len(result.Masked); seen[key] > 1 && end >= len(result.Masked) {
			entries[i] = msgpack.Retext(entries[i], fmt.Sprint(key[:end], "#", seen[key], key[end:]))
		}
	}
}
