package result

import (
	"slices"

	"jobledger/internal/encoding/msgpack"
)

// credentials are the fields in which Salt carries a login, a session token or
// the master's own key: at the top of a load, and in its kwargs.
var credentials = map[string]bool{"key": true, "password": true, "token": true, "tok": true}

// StripCredentials returns data without Salt's credentials, and the paths that
// it removed.
func StripCredentials(data []byte) (clean []byte, removed []string) {
	var strip func(prefix string, m []byte) []byte
	strip = func(prefix string, m []byte) []byte {
		return msgpack.Rewrite(m, func(key string, value []byte) []byte {
			switch {
			case credentials[key]:
				removed = append(removed, prefix+key)
				return nil
			case key == "kwargs" && prefix == "" && msgpack.KindOf(value) == msgpack.Map:
				return strip("kwargs.", value)
			}
			return value
		})
	}
	if slices.Contains(tokenRunners, msgpack.Text(Fun(data))) {
		data, removed = stripTokenRunner(data)
	}
	// Most payloads have none, and some are too large to copy for nothing.
	if !mayHaveCredentials(data) {
		return data, removed
	}
	data = strip("", data)
	return data, removed
}

func mayHaveCredentials(data []byte) bool {
	for key := range msgpack.Pairs(data) {
		if name := msgpack.Text(key); credentials[name] || name == "kwargs" {
			return true
		}
	}
	return false
}

// tokenRunners take a login or a token as arguments, and return a token.
var tokenRunners = []string{"runner.auth.mk_token", "runner.auth.del_token"}

func stripTokenRunner(data []byte) (clean []byte, removed []string) {
	drop := func(prefix string, m []byte, key string) []byte {
		if msgpack.Get(m, key) == nil {
			return m
		}
		removed = append(removed, prefix+key)
		return msgpack.Set(m, key, nil)
	}
	data = drop("", drop("", data, "arg"), "fun_args")
	if envelope := Envelope(data); envelope != nil {
		envelope = drop("return.", envelope, "fun_args")
		envelope = msgpack.Set(envelope, "return", drop("return.return.", msgpack.Get(envelope, "return"), "token"))
		data = msgpack.Set(data, "return", envelope)
	}
	return data, removed
}
