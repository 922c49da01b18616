package result

import (
	"bytes"
	"cmp"
	"strings"

	"jobledger/internal/encoding/msgpack"
)

// Where Salt's payloads hold secrets: its own credentials, and the fields that redaction searches.

// isCredential reports whether Salt carries a login, a session token or the
// master's own key in a field: at the top of a load, or in its kwargs.
func isCredential(key string) bool {
	return key == "key" || key == "password" || key == "token" || key == "tok"
}

// WithoutCredentials returns the data without Salt's credentials, and the paths that it removed.
func (p *Payload) WithoutCredentials() (data []byte, removed []string) {
	drop := func(prefix string, m []byte, key string) []byte {
		if msgpack.Get(m, key) == nil {
			return m
		}
		removed = append(removed, prefix+key)
		return msgpack.Set(m, key, nil)
	}
	var strip func(prefix string, m []byte) []byte
	strip = func(prefix string, m []byte) []byte {
		return msgpack.Rewrite(m, func(key string, value []byte) []byte {
			switch {
			case isCredential(key):
				removed = append(removed, prefix+key)
				return nil
			case key == "kwargs" && prefix == "" && msgpack.KindOf(value) == msgpack.Map:
				return strip("kwargs.", value)
			}
			return value
		})
	}
	data = p.Data
	// These take a login or a token as arguments, and return a token.
	if fun := p.Function(); fun == "runner.auth.mk_token" || fun == "runner.auth.del_token" {
		data = drop("", drop("", data, "arg"), "fun_args")
		if p.Wrapped() {
			envelope := drop("return.", p.Value, "fun_args")
			data = msgpack.Set(data, ValueKey, msgpack.Set(envelope, ValueKey, drop("return.return.", p.salt.envelope.value, "token")))
		}
	}
	// Most payloads have none, and some are too large to copy for nothing.
	if p.salt.credential != nil || p.salt.kwargs != nil {
		data = strip("", data)
	}
	return data, removed
}

// A Role is what a field holds.
type Role int

// The roles. Any other field has the role 0.
const (
	HoldsArguments Role = iota + 1
	HoldsOptions        // a caller's settings, which travel beside the arguments
	HoldsValue
	HoldsReturns  // of each minion, whole
	HoldsIdentity // says which job it is, whose, and how it ended
)

// RoleOf returns the role of a payload's field.
func RoleOf(key string) Role {
	switch key {
	case "arg", "fun_args":
		return HoldsArguments
	case "kwarg", "kwargs", "ret_kwargs", "executor_opts", "metadata":
		return HoldsOptions
	case ValueKey:
		return HoldsValue
	case "jid", "id", "fun", "user", "tgt", "tgt_type", "minions", "Minions", "missing", "syndic", "schedule", "parent", "cmd", "_stamp",
		"retcode", "success", OutputterKey, ResourceKey, batchKey, cacheKey, unkeptKey:
		return HoldsIdentity
	}
	return 0
}

// ReportedRoleOf is [RoleOf] for a job that is described in the result of one that [ReportsOnJobs].
func ReportedRoleOf(key string) Role { return cmp.Or(reportedRoles[key], RoleOf(key)) }

var reportedRoles = map[string]Role{"args": HoldsArguments, "Arguments": HoldsArguments, "Metadata": HoldsOptions, "Result": HoldsReturns}

// ReportedFun returns the function of such a description, or nil if value is none.
func ReportedFun(value msgpack.Value) msgpack.Value {
	return either(value.Get("fun"), either(value.Get("Function"), value.Get("function")))
}

// FromSSH reports whether Value is the map in which salt-ssh wraps a host's return.
func (p *Payload) FromSSH() bool { return p.Retcode == nil && p.Success == nil && fromSSH(p.Value) }

// PillarErrors is the key under which a pillar has the errors of its rendering.
const PillarErrors = "_errors"

// Complains reports whether a value is the text with which Salt reports that fun has failed.
func Complains(fun string, value []byte) bool {
	if !msgpack.IsText(value) {
		return false
	}
	failure, _ := call{fun: fun, value: value}.errorInPlace()
	return failure != "" || strings.HasPrefix(msgpack.Text(value), "ERROR: ") || msgpack.Is(value, trimmedValue)
}

// Argument returns one of a call's arguments by its name, or else by its place, or nil.
func Argument(args []byte, name string, place int) msgpack.Value {
	return argumentsOf(args).get(name, place)
}

// KeywordText takes apart an argument that is a keyword and its value in one text.
func KeywordText(arg []byte) (name, value string, ok bool) {
	text := msgpack.Text(arg)
	if !strings.Contains(text, "=") {
		return "", "", false
	}
	match := keywordText.FindStringSubmatch(text[:min(len(text), 100)])
	if match == nil || strings.HasPrefix(text[len(match[0]):], "=") {
		return "", "", false
	}
	return match[1], text[len(match[0]):], true
}

// IsStateKey reports whether the encoded key of a map is a state's.
func IsStateKey(key []byte) bool { return bytes.Contains(key, []byte(separator)) }

// NamesState reports whether the encoded key is that of a field by which a state is known from run to run.
func NamesState(key []byte) bool { return msgpack.Is(key, "__id__") || msgpack.Is(key, "__sls__") }

// EditKey returns a map's key as edit makes it. Of a state's key, it edits the id and the name, each by itself.
func EditKey(key string, edit func(string) string) string {
	parts := strings.Split(key, separator)
	if len(parts) < 4 {
		return edit(key)
	}
	for i := 1; i < len(parts)-1; i++ {
		parts[i] = edit(parts[i])
	}
	return strings.Join(parts, separator)
}

// StateCalls returns the module of the state with a key, and the function that it calls, if its name is one.
func StateCalls(key string) (module, fun string) {
	module, rest, _ := strings.Cut(key, separator)
	if module != "salt" && module != "module" {
		return module, ""
	}
	_, rest, _ = strings.Cut(rest, separator)
	name, function, _ := strings.Cut(rest, separator)
	switch {
	case !strings.Contains(name, ".") || function == "state":
		return module, ""
	case function == "runner" || function == "wheel":
		return module, function + "." + name
	}
	return module, name
}
