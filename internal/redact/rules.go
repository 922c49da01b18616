// Package redact masks the secrets in a job's payloads. It is pure, and
// masking twice changes nothing more, so copies of one payload stay equal.
package redact

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"jobledger/internal/encoding/input"
	"jobledger/internal/errs"
	"jobledger/internal/result"
)

// Rules say what is a secret.
type Rules struct {
	// Config is what they were compiled from.
	Config Config

	keys, arguments, results globs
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
	if slices.Contains(slices.Concat(c.Keys, c.Values, c.Arguments, c.Results), "") {
		return nil, fmt.Errorf("%w: a redaction rule is empty: remove it", errs.ErrInvalid)
	}
	r := &Rules{Config: c, keys: globsOf(c.Normal().Keys), arguments: globsOf(c.Arguments), results: globsOf(c.Results)}
	for _, value := range c.Values {
		re, err := regexp.Compile(value)
		if err != nil {
			return nil, fmt.Errorf("%w: the value pattern %q is not a regular expression in RE2's syntax: %w", errs.ErrInvalid, value, err)
		}
		r.values = append(r.values, re)
	}
	return r, nil
}

// ByFunction reports whether any rule depends on a job's function.
func (r *Rules) ByFunction() bool { return len(r.arguments)+len(r.results) > 0 }

// covers reports whether a rule names fun. A function that is not known may be
// any of them. A rule for pillar.* also covers the runner of that name.
func (g globs) covers(fun string) bool {
	return fun == "" && len(g) > 0 || g.match(fun) || g.match(result.BareName(fun))
}

var (
	// A telling word must end where a word does: "tokenizer" is no token. A
	// capital after a small letter begins a word too.
	secretKey = regexp.MustCompile(`(?i:(?:pass(?:word|wd|phrase)|secret|token|credential)(?:hash|(?:access)?key)?|(?:priv|private|api)[-_. ]?key)[sS]?(?:$|[^a-zA-Z])` +
		`|(?:[pP]assword|[sS]ecret|[tT]oken|[pP]rivateKey|[aA]piKey)s?[A-Z]` +
		// The short forms count only at the end, and PWD alone is a directory.
		`|(?i:(?:[-_.]|db|user|admin|root|bind)(?:pass|pwd?)|^pass)$|^[pP]wd$|[a-z](?:Pass|Pwd)$`)
	// Such a key says where a secret is, and does not hold it.
	placeKey = regexp.MustCompile(`(?:[-_.](?i:file|path|dir)|[a-z](?:File|Path|Dir))$`)
)

func (r *Rules) secret(key string) bool {
	return secretKey.MatchString(key) && !placeKey.MatchString(key) || r.keys.match(strings.ToLower(key))
}
