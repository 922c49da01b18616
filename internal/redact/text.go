package redact

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"jobledger/internal/result"
)

// A span is where a text has a secret.
type span struct{ from, to int }

// A finder looks at the place where its keyword is, and never far from it: the search must stay linear.
// It returns an empty span if no secret is there.
type finder func(text string, at int) span

// A keyword is something that must occur, in any case, for a rule to be worth trying.
type keyword struct {
	word string
	find finder // or nil, if it may be part of a key
}

// keywords holds them by their first three bytes, and starts tells which those are.
var keywords, starts = index(slices.Concat(keyParts(), shapes(), commandNames()))

func keyParts() (all []keyword) {
	for _, word := range strings.Fields("pass pwd psk secret token credential key masterauth authtok _pw -pw .pw") {
		all = append(all, keyword{word: word})
	}
	for owner := range owners {
		all = append(all, keyword{word: owner + "pw"})
	}
	return all
}

// A trigram is the low five bits of three bytes, which are the same in either case.
const trigrams = 1 << 15

func roll(trigram uint, c byte) uint { return (trigram<<5 | uint(c&31)) % trigrams }

func index(all []keyword) (map[uint][]keyword, *[trigrams]bool) {
	byStart, known := map[uint][]keyword{}, new([trigrams]bool)
	for _, k := range all {
		start := roll(roll(roll(0, k.word[0]), k.word[1]), k.word[2])
		byStart[start], known[start] = append(byStart[start], k), true
	}
	return byStart, known
}

// eachKeyword calls found with each keyword in a text and where it is, while that returns true.
func eachKeyword[T ~string | ~[]byte](text T, found func(k keyword, at int) bool) {
	var trigram uint
	for i := range len(text) {
		trigram = roll(trigram, text[i])
		if !starts[trigram] || i < 2 {
			continue
		}
		for _, k := range keywords[trigram] {
			if hasPrefixFold(text[i-2:], k.word) && !found(k, i-2) {
				return
			}
		}
	}
}

func hasPrefixFold[T ~string | ~[]byte](text T, lower string) bool {
	for i := range len(lower) {
		if i >= len(text) || text[i] != lower[i] && (!isUpper(text[i]) || text[i]|0x20 != lower[i]) {
			return false
		}
	}
	return true
}

// hasKeyword is false of nearly all that Salt returns, and no default rule for keys or text then applies.
func hasKeyword[T ~string | ~[]byte](text T) (has bool) {
	eachKeyword(text, func(keyword, int) bool {
		has = true
		return false
	})
	return has
}

// A place is where a text stands, which decides how it is read.
type place int

const (
	// inResult is mostly prose, where a doubt about a value's end leaves the rest readable.
	inResult place = iota
	// inArgument is a command line or data, where such a doubt masks too much.
	inArgument
	// asArgument is also one that Salt would read as key=value.
	asArgument
)

// secretsIn returns what the default rules and the configured keys find in a text.
func (r *Rules) secretsIn(text string, where place) (found []span) {
	// Any pattern occurs in a megabyte of compressed data.
	if strings.IndexByte(text, 0) >= 0 && !utf8.ValidString(text) {
		return nil
	}
	keyed, covered := len(r.keys) > 0, 0
	eachKeyword(text, func(k keyword, at int) bool {
		if k.find == nil {
			keyed = true
		} else if at >= covered {
			if s := k.find(text, at); s.from < s.to {
				found, covered = append(found, s), s.to
			}
		}
		return true
	})
	if keyed {
		found = append(found, r.assignments(text, where)...)
	}
	return slices.DeleteFunc(found, func(s span) bool { return r.harmless(text[s.from:s.to]) })
}

// matches returns what the configured patterns find in a text.
func (r *Rules) matches(text string) (found []span) {
	for _, re := range r.values {
		group := 2 * min(re.NumSubexp(), 1)
		for _, match := range re.FindAllStringSubmatchIndex(text, -1) {
			s := span{match[group], match[group+1]}
			if s.from < 0 { // a branch of the pattern that has no group
				s = span{match[0], match[1]}
			}
			if s.from < s.to && !insideMask(text, s) {
				found = append(found, s)
			}
		}
	}
	return found
}

func insideMask(text string, s span) bool {
	size := len(result.Masked)
	return s.to-s.from <= size && strings.Contains(text[max(s.to-size, 0):min(s.from+size, len(text))], result.Masked)
}

// without returns a text with one mask for each run of spans that touch.
func without(text string, secrets []span) string {
	if len(secrets) == 0 {
		return text
	}
	slices.SortFunc(secrets, func(a, b span) int { return cmp.Compare(a.from, b.from) })
	var out strings.Builder
	copied := 0
	for i, s := range secrets {
		if i == 0 || s.from > copied {
			out.WriteString(text[copied:s.from])
			out.WriteString(result.Masked)
		}
		copied = max(copied, s.to)
	}
	return out.String() + text[copied:]
}
