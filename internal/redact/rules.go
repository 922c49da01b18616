// Package redact masks the secrets in a job's payloads. It is pure.
//
// A first pass (apply.go) finds secrets by their keys (keys.go), by their function (salt_functions.go)
// and in text (text.go). A second (echo.go) masks those wherever else the payload has them.
package redact

import (
	"fmt"
	"regexp"
	"slices"

	"jobledger/internal/encoding/input"
	"jobledger/internal/errs"
	"jobledger/internal/result"
)

// Version is stored with each event. Raise it when the default rules come to mask more,
// so that a ledger can tell that its history predates them.
const Version = 2

// Rules say what is a secret.
type Rules struct {
	// Config is what they were compiled from.
	Config Config

	keys, arguments, results globs
	keep, keptKeys           globs
	values                   []*regexp.Regexp
}

type globs []func(string) bool

func globsOf(patterns []string) (g globs) {
	for _, pattern := range patterns {
		g = append(g, input.Glob(pattern))
	}
	return g
}

func (g globs) match(s string) bool {
	return slices.ContainsFunc(g, func(matches func(string) bool) bool { return matches(s) })
}

// Compile returns the default rules with the given ones added.
func Compile(c Config) (*Rules, error) {
	if slices.Contains(slices.Concat(c.Keys, c.Values, c.Arguments, c.Results, c.Keep), "") {
		return nil, fmt.Errorf("%w: a redaction rule is empty: remove it", errs.ErrInvalid)
	}
	r := &Rules{Config: c, keys: globsOf(c.Normal().Keys), arguments: globsOf(c.Arguments), results: globsOf(c.Results), keep: globsOf(c.Keep)}
	r.keptKeys = globsOf(Config{Keys: c.Keep}.Normal().Keys)
	for _, value := range c.Values {
		re, err := regexp.Compile(value)
		if err != nil {
			return nil, fmt.Errorf("%w: the value pattern %q is not a regular expression in RE2's syntax: %w", errs.ErrInvalid, value, err)
		}
		r.values = append(r.values, re)
	}
	return r, nil
}

// ByFunction reports whether any configured rule depends on a job's function.
func (r *Rules) ByFunction() bool { return len(r.arguments)+len(r.results) > 0 }

// covers reports whether a rule names fun. A function that is not known may be
// any of them. A rule for pillar.* also covers the runner of that name.
func (g globs) covers(fun string) bool {
	return fun == "" && len(g) > 0 || g.match(fun) || g.match(result.BareName(fun))
}
