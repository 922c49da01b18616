package redact

import (
	"regexp"
	"slices"
	"strings"

	"jobledger/internal/result"
)

// maxKey is the length of the longest key, which keeps the search for one in text linear.
const maxKey = 100

var (
	// A key tells of a secret if one of its words ends in one of these, perhaps with a tellingEnd.
	tellingWords = []string{"password", "passwd", "passphrase", "secret", "token", "credential", "privatekey", "privkey", "apikey", "authkey", "authtok"}
	tellingEnds  = []string{"", "s", "hash", "key", "keys", "accesskey"}
	// These words tell if "key" follows.
	secretKinds = setOf("private priv api auth encryption master shared preshared account")
	// These tell only as the last word, or joined to an owner.
	shortWords = setOf("pass pw pwd psk masterauth")
	owners     = setOf("db user admin root bind require store key auth smtp ldap sql mysql pg ssh repl")

	// A key is a setting about a secret if one of these comes after the telling word, or just before it.
	settingAfter = setOf(`file files path dir directory location url uri endpoint header name names id ids type kind ref column field attribute
		ttl age lifetime timeout period duration interval expire expires expiry expiration expired days warn inactive date time at changed last rotation
		length len min max size count limit uses attempts retries history reuse complexity strength policy policies required enabled disabled
		auth authentication login method mode format algorithm encryption scheme backend provider store storage helper command cmd prompt stdin fd
		accessor cidrs version maps query`)
	settingBefore = setOf("min minimum max maximum num no use ask has is allow permit empty require enforce skip show with without using existing total")
	// These are programs and sudo's tag.
	notTelling = setOf("nopasswd chpasswd gpasswd mkpasswd jsonwebtoken libsecret")
)

func setOf(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

// wordsOf splits a key at all but letters, and where a capital begins a word. It returns them in lower case.
func wordsOf(key string) (words []string) {
	lower, start := strings.ToLower(key), 0
	if len(lower) != len(key) {
		key = lower
	}
	for i := 0; i <= len(key); i++ {
		letter := i < len(key) && isLetter(key[i])
		begins := letter && i > start && isUpper(key[i]) && (!isUpper(key[i-1]) || i+1 < len(key) && isLetter(key[i+1]) && !isUpper(key[i+1]))
		if (!letter || begins) && i > start {
			words = append(words, lower[start:i])
		}
		if !letter {
			start = i + 1
		} else if begins {
			start = i
		}
	}
	return words
}

func isUpper(c byte) bool  { return 'A' <= c && c <= 'Z' }
func isLetter(c byte) bool { return isUpper(c &^ 0x20) }
func isDigit(c byte) bool  { return '0' <= c && c <= '9' }

// tells reports whether a key's name says that it holds a secret. A path or a sentence is no key.
func tells(key string) bool {
	if len(key) > maxKey || key == "PWD" || strings.Contains(key, "/") || strings.Count(key, " ") > 3 {
		return false
	}
	words := wordsOf(key)
	for i, word := range slices.Backward(words) {
		last := i == len(words)-1
		switch {
		case isTelling(word), last && isShort(word), word == "key" && i > 0 && secretKinds[words[i-1]], word == "keys" && i > 0 && words[i-1] == "api":
			return i == 0 || !settingBefore[words[i-1]]
		case shortWords[word] && i > 0 && owners[words[i-1]]: // as in DB_PASS_PROD
			return true
		case word == "id" && last && i > 0 && words[i-1] == "secret": // Vault's is a password
			return true
		case settingAfter[word]:
			return false
		}
	}
	return false
}

func isTelling(word string) bool {
	return !notTelling[word] && slices.ContainsFunc(tellingEnds, func(end string) bool {
		stem, ok := strings.CutSuffix(word, end)
		return ok && slices.ContainsFunc(tellingWords, func(telling string) bool { return strings.HasSuffix(stem, telling) })
	})
}

func isShort(word string) bool {
	return shortWords[word] || slices.ContainsFunc([]string{"pass", "pw", "pwd"}, func(short string) bool {
		owner, ok := strings.CutSuffix(word, short)
		return ok && owners[owner]
	})
}

// secret reports whether the value under a key is one.
func (r *Rules) secret(key string) bool {
	if len(r.keys) > 0 && r.keys.match(strings.ToLower(key)) {
		return true
	}
	return hasKeyword(key) && tells(key) && !r.keptKeys.match(strings.ToLower(key))
}

var (
	nothing = setOf("true false none null nil yes no on off ~ - ! !! !* {} [] xxx-redacted-xxx <redacted> redacted <hidden> .* .*$ updated md5 sha256 sha512 crypt")
	// A reference says where a secret is: in a variable, a template, a store or a file.
	reference = regexp.MustCompile(`^(\$[A-Z_]{2,}|\$[a-z_]*(pass|secret|token|key)[a-z_]*|\$\{\w+\}|\$\([a-z]+( .*|\))?|\{\{.*\}\}|sdb://.*|` +
		`(~|/(etc|usr|var|srv|opt|run|home|root|tmp|bin|dev))/[\w./-]+|/[\w./-]+\.(pem|key|crt|txt|json))$`)
)

// harmless reports whether a value in the place of a secret is none, or has been masked.
func (r *Rules) harmless(value string) bool {
	short := len(value) < 300
	return strings.Trim(value, "*") == "" || strings.Contains(value, result.Masked) || short && (nothing[strings.ToLower(value)] || reference.MatchString(value)) || r.keep.match(value)
}

// looksSecret tells a password from a word of a sentence: it has a digit or a sign beside its letters, or its case jumps about.
func looksSecret(word string) bool {
	word = strings.Trim(word, `.,:;!?()[]<>"'`+"`")
	return len(word) >= 6 && strings.ContainsAny(word, "0123456789!#$%&*+@^") && strings.ContainsFunc(word, func(c rune) bool { return c < 0x80 && isLetter(byte(c)) }) ||
		len(word) >= 8 && isPlain(word) && 3*len(wordsOf(word)) >= len(word)
}

// upstreams are the directives of nginx that pass a request on.
var upstreams = setOf("proxy_pass fastcgi_pass uwsgi_pass scgi_pass grpc_pass memcached_pass")
