package redact

import (
	"slices"
	"strings"
)

// Config is [jobledger/ledger.Redaction] as it is stored in JSON.
type Config struct {
	Keys      []string `json:"keys,omitempty"`
	Values    []string `json:"values,omitempty"`
	Arguments []string `json:"arguments,omitempty"`
	Results   []string `json:"results,omitempty"`
}

// Len counts the rules.
func (r Config) Len() int { return len(r.Keys) + len(r.Values) + len(r.Arguments) + len(r.Results) }

// With returns r's rules, followed by those of other that r lacks.
func (r Config) With(other Config) Config {
	join := func(a, b []string) []string {
		return append(slices.Clip(a), slices.DeleteFunc(slices.Clone(b), func(rule string) bool { return slices.Contains(a, rule) })...)
	}
	return Config{join(r.Keys, other.Keys), join(r.Values, other.Values), join(r.Arguments, other.Arguments), join(r.Results, other.Results)}
}

// Normal returns a form that is equal for lists of the same rules.
func (r Config) Normal() Config {
	set := func(rules []string) []string { return slices.Compact(slices.Sorted(slices.Values(rules))) }
	var keys []string
	for _, key := range r.Keys {
		keys = append(keys, strings.ToLower(key))
	}
	return Config{set(keys), set(r.Values), set(r.Arguments), set(r.Results)}
}
