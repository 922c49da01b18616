package redact

import (
	"cmp"
	"regexp"
	"strings"

	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/result"
)

// resultOf masks what one function has returned.
func (m *masker) resultOf(c call, value []byte) []byte {
	inner := c.inner().fun
	if (m.results.covers(c.fun) || m.results.covers(inner)) && c.fun != result.Probe {
		return m.replace(value)
	}
	if m.defaults && (m.keep.match(result.BareName(c.fun)) || m.keep.match(c.fun)) {
		m.defaults = false
		defer func() { m.defaults = true }()
	}
	// What Salt says in place of an answer is needed for the verdict.
	switch kind := m.answer(c); {
	case kind == copies && (m.defaults || len(m.results) > 0) && msgpack.Len(value) > 0 && !result.Complains(inner, value):
		return m.replace(value)
	case c.fun == result.ScheduleList && msgpack.IsText(value):
		return m.retext(value, m.text(m.withoutScheduled(msgpack.Text(value)), inArgument))
	case result.ReportsOnJobs(c.fun):
		return m.report(value)
	case (kind == secrets || kind == configuration) && m.failed && (msgpack.IsText(value) || isError(value)):
		return m.result(value, true)
	case kind == secrets && m.defaults:
		// The values of a pillar are too many, and too common, to be looked for elsewhere.
		defer func(before int) { m.found = m.found[:before] }(len(m.found))
		return m.allValues(inner, value)
	case kind == configuration && m.defaults:
		defer func(before int) { m.found = m.found[:before] }(len(m.found))
		return m.setting(inner, keyOf(result.Argument(c.inner().args, "key", 0)), value)
	default:
		return m.result(value, kind != names)
	}
}

func isError(value []byte) bool {
	return msgpack.Len(value) == 1 && (msgpack.Get(value, "error") != nil || msgpack.Get(value, "errors") != nil)
}

var (
	scheduled     = regexp.MustCompile(`(?m)^  \S.*:\n(?:    .*\n?)+`)
	scheduledCall = regexp.MustCompile(`(?m)^    function: (\S+)`)
	scheduledArgs = regexp.MustCompile(`(?m)^    args:\n    - (.*(?:\n    [- ] .*)*)`)
)

// withoutScheduled masks the positional arguments of the jobs in a schedule's YAML whose functions take secrets.
func (m *masker) withoutScheduled(text string) string {
	return scheduled.ReplaceAllStringFunc(text, func(job string) string {
		fun, args := scheduledCall.FindStringSubmatch(job), scheduledArgs.FindStringSubmatchIndex(job)
		if fun == nil || args == nil || parametersOf()[fun[1]] == nil && !m.arguments.covers(fun[1]) {
			return job
		}
		return without(job, []span{{args[2], args[3]}})
	})
}

func (m *masker) replace(value []byte) []byte {
	if msgpack.Is(value, result.Masked) {
		return nil
	}
	return m.put(msgpack.FromText(result.Masked))
}

// report masks a result that describes other jobs, each by its own function.
func (m *masker) report(value []byte) []byte {
	if msgpack.IsText(value) {
		return m.result(value, true)
	}
	fun := result.ReportedFun(value)
	return m.each(value, func(s step, inner []byte) []byte {
		if role := result.ReportedRoleOf(msgpack.Text(s.key)); fun != nil && role != 0 {
			return m.field(fun, nil, role, inner)
		}
		return m.report(inner)
	})
}

// result masks by pattern, and by key unless the keys are only names.
func (m *masker) result(value []byte, byKey bool) []byte {
	switch kind := msgpack.KindOf(value); {
	case !m.defaults && len(m.values) == 0:
		return nil
	case kind == msgpack.Str || kind == msgpack.Bin:
		if m.quiet(value) {
			return nil
		}
		return m.retext(value, m.text(msgpack.Text(value), inResult))
	case kind != msgpack.Map && kind != msgpack.Array:
		return nil
	}
	return m.each(value, func(s step, inner []byte) []byte {
		if result.IsStateKey(s.key) {
			return m.state(msgpack.Text(s.key), inner)
		} else if byKey && m.defaults && m.holdsSecret(value, s.key, inner) {
			return m.allValues("", inner)
		}
		return m.result(inner, byKey)
	})
}

// holdsSecret reports whether an entry of a map does, by its key.
func (m *masker) holdsSecret(entries, key, value []byte) bool {
	switch {
	case msgpack.Is(key, "value"): // beside its name, in a list of variables
		return m.secret(msgpack.Text(msgpack.Get(entries, "name")))
	case m.quiet(key):
		return false
	case msgpack.Is(key, "passwd") && msgpack.Is(value, "x"), msgpack.Is(key, "pass") && msgpack.Get(entries, "dump") != nil: // as /etc/passwd and fstab have them
		return false
	case msgpack.Get(value, "__sls__") != nil, upstreams[msgpack.Text(key)] && strings.Contains(msgpack.Text(value), "://"): // a state's id, and nginx's directive
		return false
	}
	// A minion's id can look like such a key.
	return (m.secret(msgpack.Text(key)) || strings.EqualFold(msgpack.Text(key), "authorization") && msgpack.IsText(value)) && !result.HasStates(value)
}

// state masks one state's result. Some states call a function, and have its answer as their changes.
func (m *masker) state(key string, fields []byte) []byte {
	module, fun := result.StateCalls(key)
	if module != "module" && fun == "" && m.quiet(fields) {
		return nil
	}
	return m.each(fields, func(s step, value []byte) []byte {
		if !msgpack.Is(s.key, "changes") || module != "module" && fun == "" {
			return m.result(value, !listsNames(module))
		}
		return m.each(value, func(s step, answer []byte) []byte {
			switch name := msgpack.Text(s.key); {
			case name == result.OutputterKey:
				return nil
			case strings.Contains(name, "."):
				return m.calledBy(name, answer)
			}
			return m.calledBy(fun, answer)
		})
	})
}

// calledBy masks an answer that a state's comment may repeat.
func (m *masker) calledBy(fun string, value []byte) []byte {
	if fun == "" {
		return m.result(value, true)
	} else if startsJob(fun) && m.defaults {
		// The state does not say which function that was. Its answer is in its own job, masked by its own rules.
		defer func(before int) { m.found = m.found[:before] }(len(m.found))
		return m.allValues(fun, value)
	}
	defer func(failed bool) { m.failed = failed }(m.failed)
	m.failed = false // the retcode is that of all states
	masked := m.resultOf(call{fun: fun}, value)
	if kind := m.answer(call{fun: fun}); masked != nil && (kind == secrets || m.results.covers(fun)) {
		m.remember(value)
	}
	return masked
}

// allValues masks all the values in what a function has returned, and keeps the keys.
func (m *masker) allValues(fun string, value []byte) []byte {
	switch kind := msgpack.KindOf(value); {
	case kind != msgpack.Map && kind != msgpack.Array && (fun == "" || !result.Complains(fun, value)):
		return m.hideSecret(value)
	case msgpack.IsText(value):
		return m.result(value, true)
	}
	return m.each(value, func(s step, inner []byte) []byte {
		if fun != "" && msgpack.Is(s.key, result.PillarErrors) {
			return m.result(inner, true)
		}
		return m.allValues(fun, inner)
	})
}

// setting masks the texts in a configuration, but for those that are known to be harmless.
func (m *masker) setting(fun, key string, value []byte) []byte {
	switch {
	case key == "pillar", m.secret(key):
		return m.allValues(fun, value)
	case !msgpack.IsText(value):
		return m.each(value, func(s step, inner []byte) []byte { return m.setting(fun, cmp.Or(msgpack.Text(s.key), key), inner) })
	case isOpenSetting(key, msgpack.Text(value)), m.keptKeys.match(strings.ToLower(key)), result.Complains(fun, value):
		return m.result(value, true)
	}
	return m.hideSecret(value)
}
