package result

import (
	"cmp"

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
	HoldsReturns // of each minion, whole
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
