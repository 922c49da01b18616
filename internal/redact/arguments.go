package redact

import (
	"cmp"
	"slices"
	"strings"

	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/result"
)

// argumentsOf masks the arguments of one function.
func (m *masker) argumentsOf(fun string, args []byte) []byte {
	// A probe's argument is the JID that ties it to its job.
	whole := m.arguments.covers(fun) && fun != result.Probe
	switch {
	case msgpack.KindOf(args) != msgpack.Array && whole:
		return m.hide(args)
	case msgpack.KindOf(args) != msgpack.Array:
		return m.argument(args, asArgument)
	case whole:
		return m.each(args, func(_ step, arg []byte) []byte {
			if result.IsKeywords(arg) {
				return m.each(arg, func(_ step, value []byte) []byte { return m.hide(value) })
			}
			return m.hide(arg)
		})
	case msgpack.Len(args) == 0:
		return nil
	}
	s, position := m.signatureOf(fun, args), -1
	return m.each(args, func(_ step, arg []byte) []byte {
		if name, value, ok := result.KeywordText(arg); ok && (value != "" || !s.secretAt(position+1)) { // base64 ends so too
			if (s.secretNamed(name) || isArguments(name) && parametersOf()[s.inner] != nil) && !m.harmless(value) {
				m.found = append(m.found, strings.Trim(value, `"'`))
				return m.retext(arg, name+"="+result.Masked)
			}
			return m.argument(arg, asArgument)
		} else if result.IsKeywords(arg) || msgpack.KindOf(arg) == msgpack.Map && !s.secretAt(position+1) {
			return m.keywords(s, arg)
		}
		position++
		switch {
		case s.secretAt(position):
			return m.hideSecret(arg)
		case position == s.innerAt && msgpack.KindOf(arg) == msgpack.Array:
			return m.argumentsOf(s.inner, arg)
		}
		return m.argument(arg, asArgument)
	})
}

// A signature says which arguments of one call are secrets.
type signature struct {
	fun    string
	secret []parameter
	// from, unless it is negative, is the position from which all are.
	from int
	// inner is the function that a wrapper calls, and innerAt the position of its arguments.
	inner   string
	innerAt int
}

func (m *masker) signatureOf(fun string, args []byte) signature {
	s := signature{fun: fun, from: -1, innerAt: -1}
	shift := 0
	if w, ok := wrappers[fun]; ok {
		s.inner = w.prefix + msgpack.Text(result.Argument(args, w.keyword, w.position))
		switch given := result.Argument(args, "arg", w.position+1); {
		case w.spread && m.arguments.covers(s.inner):
			s.from = w.position + 1
		case w.spread:
			fun, shift = s.inner, w.position+1
		case w.position < 0:
		case msgpack.IsText(given) && (parametersOf()[s.inner] != nil || m.arguments.covers(s.inner)): // all in one text, with commas
			s.secret = []parameter{{w.position + 1, "arg"}}
		default:
			s.innerAt = w.position + 1
		}
	}
	for _, p := range parametersOf()[fun] {
		if p.position >= 0 {
			p.position += shift
		}
		if !m.keptKeys.match(p.name) {
			s.secret = append(s.secret, p)
		}
	}
	// These pass their keyword arguments on.
	for _, p := range slices.Concat(parametersOf()[s.inner], parametersOf()[moduleRun(fun, args)]) {
		s.secret = append(s.secret, parameter{-1, p.name})
	}
	if strings.HasPrefix(fun, "cmd.") && readsPassword(result.Truncate(msgpack.Text(result.Argument(args, "cmd", 0)))) {
		s.secret = append(s.secret, parameter{-1, "stdin"})
	}
	if setsKey(fun) && m.secret(keyOf(result.Argument(args, "key", shift))) {
		s.secret = append(s.secret, parameter{shift + 1, "val"}, parameter{-1, "value"})
	}
	s.fun = fun
	return s
}

// moduleRun returns the function that a single module state runs, if the call is one.
func moduleRun(fun string, args []byte) string {
	if fun != "state.single" {
		return ""
	}
	return msgpack.Text(result.Argument(args, "name", 1))
}

func (s signature) secretAt(position int) bool {
	return s.from >= 0 && position >= s.from || slices.ContainsFunc(s.secret, func(p parameter) bool { return p.position == position })
}

func (s signature) secretNamed(name string) bool {
	return takesOnlySecrets(s.fun) && name != "path" || slices.ContainsFunc(s.secret, func(p parameter) bool { return p.name == name })
}

func (m *masker) keywords(s signature, keywords []byte) []byte {
	return m.entries(keywords, func(key string, value []byte) ([]byte, bool) {
		switch {
		case s.secretNamed(key):
			return m.hideSecret(value), true
		case s.inner != "" && isArguments(key) && msgpack.KindOf(value) == msgpack.Array:
			return m.argumentsOf(s.inner, value), true
		}
		return nil, false
	})
}

func isArguments(key string) bool { return key == "arg" || key == "args" || key == "job_args" }

// argument masks by key and by pattern, at any depth.
func (m *masker) argument(value []byte, where place) []byte {
	if !msgpack.IsText(value) {
		m.noteCommand(value)
		return m.entries(value, nil)
	} else if m.quiet(value) {
		return nil
	}
	return m.retext(value, m.text(msgpack.Text(value), where))
}

// noteCommand finds the secrets of a command that is a list of words. They are then masked as echoes.
func (m *masker) noteCommand(list []byte) {
	if msgpack.KindOf(list) != msgpack.Array || msgpack.Len(list) > maxKey {
		return
	}
	var words []string
	for item := range msgpack.Items(list) {
		word := msgpack.Text(item)
		if strings.ContainsAny(word, " \t\n=") || len(word) > reach { // it is read by itself
			word = "_"
		}
		words = append(words, word)
	}
	if line := strings.Join(words, " "); strings.Contains(line, " -") {
		m.text(line, inArgument)
	}
}

// entries masks those of a map or a list in an argument. Special, unless it is nil, may take some over.
func (m *masker) entries(value []byte, special func(key string, value []byte) ([]byte, bool)) []byte {
	// A schedule and an orchestration describe a call with its function's name beside its arguments.
	// Lists of variables often spell a key and its value as two entries.
	name := msgpack.Text(msgpack.Get(value, "name"))
	fun := cmp.Or(msgpack.Text(result.ReportedFun(value)), name)
	return m.each(value, func(s step, inner []byte) []byte {
		key, list := msgpack.Text(s.key), msgpack.KindOf(inner) == msgpack.Array
		if special != nil {
			if masked, done := special(key, inner); done {
				return masked
			}
		}
		switch {
		case list && isArguments(key) && fun != "":
			return m.argumentsOf(fun, inner)
		case list && strings.Contains(key, ".") && parametersOf()[key] != nil: // as module.run takes it
			return m.argumentsOf(key, inner)
		case m.secret(key), key == "value" && m.secret(name):
			return m.hideSecret(inner)
		}
		return m.argument(inner, inArgument)
	})
}
