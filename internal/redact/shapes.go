package redact

import (
	"iter"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// This file finds the secrets that are known by their shape.

// reach is how far a pattern looks from its keyword.
const reach = 1024

func shapes() []keyword {
	all := []keyword{{"://", passwordInURL}, {"private key", privateKey}, {"eyj", webToken}, {"static key", staticKey}, {"@tcp(", passwordInDSN}, {"@unix(", passwordInDSN}}
	// Each pattern starts where its keywords do, and its group is the secret.
	for words, pattern := range map[string]string{
		"authorization":   `(?i)authorization\\?["']?\s?[:= ]\s?\\?["']?(?:(?:bearer|basic|token|apikey|negotiate|ntlm) +([^\s"'\\]+)|([\w.~+/=-]{20,}))`,
		"bearer":          `(?i)bearer +([\w.~+/-]*\d[\w.~+/=-]{8,})`,
		"cookie:":         `(?i)cookie: [\w.-]+=([^\s;"']{8,})`,
		"identified":      `(?i)identified (?:with \w+ )?by (?:password )?\\?['"]((?:[^'"\\]|\\[^'"])+)`,
		"password(":       `(?i)password\(\\?['"]([^'"\\]+)`,   // MySQL's
		"login":           `login \S+\s[\s+-]*password +(\S+)`, // .netrc
		"stats":           `stats auth [^\s:]+:(\S+)`,          // HAProxy's
		"psk":             `PSK +"([^"]+)"`,
		"jdbc:oracle:":    `jdbc:oracle:\w+:\w+/([^\s@]+)@`,
		`"auth"`:          `"auth": ?"([A-Za-z0-9+/]{12,}=*)"`, // Docker's
		"client-key-data": `client-key-data"?: ?"?([A-Za-z0-9+/]{12,}=*)`,
		"/api/webhooks/":  `/api/webhooks/\d+/([\w-]+)`,
		"pass:":           `pass:([^\s"':][^\s"']*)`, // OpenSSL's

		"$1$ $2a$ $2b$ $2y$ $5$ $6$ $7$ $y$ $gy$ $apr1$ $argon2 $pbkdf2 $scrypt$": `(\$[\w-]+\$[\w./$=,+-]{16,})`,
		"{ssha {sha} {crypt} {md5} {smd5}":                                        `(?i)\{\w+\}([\w./$=+]{16,})`,
		"scram-sha-256$":                                                          `(SCRAM-SHA-256\$[\w/$=+:]{16,})`,

		"ledger_":                         `(ledger_[A-Z2-7]{26})`,
		"ghp_ gho_ ghu_ ghs_ ghr_ npm_":   `([a-z]{3}_[A-Za-z0-9]{30,})`,
		"github_pat_ dop_v1_ dckr_pat_":   `([a-z]+_\w{3,}_[\w-]{20,}|dop_v1_[0-9a-f]{40,})`,
		"glpat- glrt- gldt- glsa_ glc_":   `(gl[a-z]+[-_][\w.=+/-]{20,})`,
		"xoxb- xoxp- xoxa- xoxs- xapp-":   `(x[a-z]{3}-\d[\w-]{10,})`,
		"hooks.slack.com/":                `hooks\.slack\.com/\w+/([\w/]{20,})`,
		"akia asia":                       `(A[KS]IA[A-Z0-9]{16})\b`,
		"aiza":                            `(AIza[\w-]{35})`,
		"hvs. hvb. hvr.":                  `(hv[sbr]\.[\w-]{20,})`,
		"sk_live_ rk_live_ sk_test_":      `([sr]k_[a-z]{4}_\w{16,})`,
		"sk-ant- sk-proj- pypi-ag tskey-": `([a-z]{2,5}-[\w-]{30,})`,
		"sg.":                             `(SG\.[\w-]{22}\.[\w-]{43})`,
		"age-secret-key-":                 `(AGE-SECRET-KEY-1[0-9A-Z]{58})`,
	} {
		find := byPattern(pattern)
		for word := range strings.FieldsSeq(words) {
			all = append(all, keyword{word, find})
		}
	}
	return all
}

// byPattern returns a finder for a pattern that starts a word. It is compiled when it is first needed.
func byPattern(pattern string) finder {
	compiled := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("^(?:" + pattern + ")") })
	return func(text string, at int) span {
		if inWord(text, at-1) && inWord(text, at) && !strings.HasSuffix(text[:at], `\n`) {
			return span{}
		}
		window := text[at:min(at+4*reach, len(text))]
		match := compiled().FindStringSubmatchIndex(window)
		for i := 2; i < len(match); i += 2 {
			if match[i] >= 0 {
				return span{at + match[i], at + match[i+1]}
			}
		}
		return span{}
	}
}

var wholeWebToken = byPattern(`(eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]*)`)

func webToken(text string, at int) span {
	if !strings.Contains(text[at:min(at+reach, len(text))], ".eyJ") {
		return span{}
	}
	return wholeWebToken(text, at)
}

func inWord(text string, at int) bool {
	return at >= 0 && at < len(text) && (isLetter(text[at]) || isDigit(text[at]) || text[at] == '_')
}

// passwordInURL also finds a token that stands alone before the host. People seldom
// escape a password, so it may hold any sign.
func passwordInURL(text string, at int) span {
	from := at + len("://")
	url := text[from:min(from+300, len(text))]
	url = url[:lengthUntil(url, " \t\r\n\"'<>")]
	user, rest, hasPassword := strings.Cut(url, ":")
	if token, _, ok := strings.Cut(user, "@"); ok && len(token) >= 20 && looksSecret(token) && !strings.ContainsAny(token, "/.%") {
		return span{from, from + len(token)}
	}
	sign := strings.IndexByte(rest, '@')
	if !hasPassword || sign < 0 || strings.ContainsAny(user, "/[") {
		return span{}
	} else if port, _, path := strings.Cut(rest[:sign], "/"); path && strings.Trim(port, "0123456789") == "" {
		return span{}
	}
	host, path, _ := strings.Cut(rest[sign:], "/")
	if _, later, ok := strings.Cut(path, "@"); ok && !strings.ContainsAny(host, ".:") && strings.Contains(later, ".") {
		host = rest[sign : len(rest)-len(later)] // that slash was in the password
	}
	from += len(user) + 1
	return span{from, from + sign + strings.LastIndexByte(host, '@')}
}

var dsn = regexp.MustCompile(`\w:([^\s"'=:][^\s"']*)$`)

// passwordInDSN finds that of Go's MySQL driver, which has no scheme.
func passwordInDSN(text string, at int) span {
	from := max(at-maxKey, 0)
	if match := dsn.FindStringSubmatchIndex(text[from:at]); match != nil && !strings.HasPrefix(text[from+match[2]:], "//") {
		return span{from + match[2], at}
	}
	return span{}
}

// staticKey finds OpenVPN's.
func staticKey(text string, at int) span {
	const opening = "Static key V1-----"
	if !strings.HasPrefix(text[at:], opening) || !strings.HasSuffix(text[:at], "BEGIN OpenVPN ") {
		return span{}
	}
	from := at + len(opening)
	return trimmed(text, span{from, from + base64Lines(strings.Lines(text[from:min(from+reach, len(text))]))})
}

// privateKey finds the body of a key in PEM, with whatever a diff, an indent or JSON puts between
// its lines. A diff may show only the key's start or its end.
func privateKey(text string, at int) span {
	line := text[max(at-30, 0):at]
	marker := strings.LastIndex(line, "-----")
	closing := strings.Index(text[at:min(at+30, len(text))], "-----")
	if marker < 0 || closing < 0 {
		return span{}
	}
	from, to := at+closing+len("-----"), at-len(line)+marker
	switch {
	case strings.HasPrefix(line[marker:], "-----BEGIN "):
		body, _, _ := strings.Cut(text[from:min(from+32*reach, len(text))], "-----BEGIN ")
		if closed := strings.Index(body, "-----END "); closed >= 0 {
			return trimmed(text, span{from, from + closed})
		}
		return trimmed(text, span{from, from + base64Lines(strings.Lines(body))})
	case strings.HasPrefix(line[marker:], "-----END "):
		before := text[max(to-32*reach, 0):to]
		before = before[strings.LastIndex(before, "-----")+1:]
		return trimmed(text, span{to - base64Lines(backward(before)), to})
	}
	return span{}
}

func backward(text string) iter.Seq[string] {
	lines := slices.Collect(strings.Lines(text))
	slices.Reverse(lines)
	return slices.Values(lines)
}

var base64Line = regexp.MustCompile(`^[-+> \t]*([A-Za-z0-9+/]*={0,2})\s*$`)

// base64Lines returns the length of the first lines that hold nothing but base64.
func base64Lines(lines iter.Seq[string]) (length int) {
	for line := range lines {
		if !base64Line.MatchString(line) {
			break
		}
		length += len(line)
	}
	return length
}

// A diff marks a line with one "+", and any other belongs to the base64.
var (
	beforeBody = regexp.MustCompile(`^(?:(?:^|\n|\\n)\+|\\n|[\s>-])*`)
	afterBody  = regexp.MustCompile(`(?:(?:\n|\\n)\+|\\n|[\s>-])*$`)
)

// trimmed leaves the line breaks around a key's body, and what marks its first line and the one after it.
func trimmed(text string, s span) span {
	s.from += len(beforeBody.FindString(text[s.from:s.to]))
	s.to -= len(afterBody.FindString(text[s.from:s.to]))
	return s
}
