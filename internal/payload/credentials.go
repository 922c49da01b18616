package payload

import "jobledger/internal/pack"

// credentials are the fields in which Salt carries a login, a session token or
// the master's own key: at the top of a load, and in its kwargs.
var credentials = map[string]bool{"key": true, "password": true, "token": true, "tok": true}

// StripCredentials returns data without Salt's credentials, and the paths that
// it removed.
func StripCredentials(data []byte) (clean []byte, removed []string) {
	var strip func(prefix string, m []byte) []byte
	strip = func(prefix string, m []byte) []byte {
		return pack.Rewrite(m, func(key string, value []byte) []byte {
			switch {
			case credentials[key]:
				removed = append(removed, prefix+key)
				return nil
			case key == "kwargs" && prefix == "" && pack.KindOf(value) == pack.Map:
				return strip("kwargs.", value)
			}
			return value
		})
	}
	return strip("", data), removed
}
