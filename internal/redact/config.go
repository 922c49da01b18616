package redact

import (
	"slices"
	"strings"
)

// A Config lists the rules that are added to the default ones.
type Config struct {
	// Keys are globs for more keys whose values are secret. Case does not count.
	Keys []string `json:"keys,omitempty"`
	// Values are regular expressions, for arguments and results alike. What is
	// masked is the first group if there is one, and else the whole match.
	Values []string `json:"values,omitempty"`
	// Arguments and Results are globs for the functions whose arguments or
	// results are masked whole.
	Arguments []string `json:"arguments,omitempty"`
	Results   []string `json:"results,omitempty"`
	// Keep are globs for exceptions to the default rules: keys that hold no secret,
	// values that are none, and functions whose results need no masking.
	Keep []string `json:"keep,omitempty" yaml:",omitempty"`
}

// Check fails with [errs.ErrInvalid] if [Compile] would.
func (r Config) Check() error {
	_, err := Compile(r)
	return err
}

// Len counts the rules.
func (r Config) Len() int {
	return len(r.Keys) + len(r.Values) + len(r.Arguments) + len(r.Results) + len(r.Keep)
}

// With returns r's rules, followed by those of other that r lacks.
func (r Config) With(other Config) Config {
	join := func(a, b []string) []string {
		return append(slices.Clip(a), slices.DeleteFunc(slices.Clone(b), func(rule string) bool { return slices.Contains(a, rule) })...)
	}
	return Config{join(r.Keys, other.Keys), join(r.Values, other.Values), join(r.Arguments, other.Arguments), join(r.Results, other.Results), join(r.Keep, other.Keep)}
}

// Normal returns a form that is equal for lists of the same rules.
func (r Config) Normal() Config {
	set := func(rules []string) []string { return slices.Compact(slices.Sorted(slices.Values(rules))) }
	var keys []string
	for _, key := range r.Keys {
		keys = append(keys, strings.ToLower(key))
	}
	return Config{set(keys), set(r.Values), set(r.Arguments), set(r.Results), set(r.Keep)}
}
