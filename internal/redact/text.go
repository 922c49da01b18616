package redact

import (
	"regexp"
	"strings"

	"jobledger/internal/result"
)

// maxKey bounds the search for a key in text, which keeps the work linear.
const maxKey = 100

// assignments masks the secrets that text assigns to keys: key=value and --key
// value as a shell has them, and key: value as JSON, YAML and HTTP do. If text is
// a whole argument that starts with key=, all the rest is the value, since Salt
// reads it so. Where a value's end is in doubt, too much is masked.
func (r *Rules) assignments(text string, argument bool) string {
	var out strings.Builder
	copied := 0
	for at := 0; at < len(text); at++ {
		a, ok := assignmentAt(text, at)
		if !ok || !r.secret(a.key) {
			continue
		}
		from, to := at+1, len(text)
		if !argument || text[at] != '=' || a.start > 0 {
			from, to = a.value(text)
		}
		at = max(at, to-1)
		if !harmless(text[from:to]) {
			out.WriteString(text[copied:from] + result.Masked)
			copied = to
		}
	}
	if copied == 0 {
		return text
	}
	return out.String() + text[copied:]
}

// harmless reports whether a value is empty or only a switch.
func harmless(value string) bool {
	switch value {
	case "", "True", "False", "None", "true", "false", "null":
		return true
	}
	return false
}

// An assignment is a key in text, and what surrounds it.
type assignment struct {
	key string
	// start is where the key begins, with any quote, and sign what follows it.
	start, sign int
	// indent is that of a key that opens a line, or else -1.
	indent int
	// within is the quote that opens just before the key and holds the value too.
	within string
}

// switchFlag matches the flags that speak of a secret and take none.
var switchFlag = regexp.MustCompile(`^(?:no|ask|use|with|without|skip|show|prompt)-|-(?:stdin|prompt|fd)$`)

// assignmentAt reports whether the byte at an index joins a key to a value.
func assignmentAt(text string, at int) (a assignment, ok bool) {
	sign, rest := text[at], text[at+1:]
	if sign != '=' && sign != ':' && sign != ' ' || rest != "" && rest[0] == sign {
		return a, false
	}
	offset := max(at-maxKey, 0)
	if sign == ' ' && !strings.Contains(text[offset:at], "--") {
		return a, false
	}
	before := strings.TrimRight(text[offset:at], " \t")
	name := strings.TrimRight(before, `"'\]`)
	closed := strings.ContainsAny(before[len(name):], `"'`)
	lead := strings.TrimRightFunc(name, func(c rune) bool {
		return c == '_' || c == '-' || c == '.' || c >= '0' && c <= '9' || c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' || c == ' ' && closed
	})
	word, unquoted := name[len(lead):], strings.TrimRight(lead, `"'\`)
	a = assignment{key: strings.TrimLeft(word, "-"), start: offset + len(unquoted), sign: at, indent: -1}
	if !closed && unquoted != lead {
		a.within = lead[len(lead)-1:]
	}
	line := strings.TrimRight(unquoted, " \t-")
	if line == "" && offset == 0 || strings.HasSuffix(line, "\n") {
		a.indent = len(unquoted) - len(line)
	}

	switch sign {
	case ' ':
		ok = strings.HasPrefix(word, "--") && name == before && !switchFlag.MatchString(a.key) && strings.IndexAny(rest, "-=|<>") != 0
	case ':': // not as in "Enter password: "
		ok = a.indent >= 0 || a.within != "" || strings.HasSuffix(line, "{") || strings.HasSuffix(line, ",")
	default:
		ok = true
	}
	return a, ok && a.key != ""
}

// value returns the span of the value, inside its quotes if it has just those.
func (a assignment) value(text string) (from, to int) {
	sign, rest := text[a.sign], text[a.sign+1:]
	spaced := text[a.sign-1] == ' ' || text[a.sign-1] == '\t'
	switch {
	case sign == ':' && a.indent < 0:
		rest = strings.TrimLeft(rest, " \t\r\n")
	case sign == '=' && strings.HasPrefix(rest, "> "):
		rest = strings.TrimLeft(rest[1:], " \t")
	case sign != '=' || spaced:
		rest = strings.TrimLeft(rest, " \t")
	}
	from = len(text) - len(rest)

	var length int
	switch quoted := strings.IndexAny(rest, `"'`) == 0 || strings.HasPrefix(rest, `\"`); {
	case a.within != "" && !quoted:
		length = lengthBefore(rest, a.within+"\r\n")
	case sign == ':' && a.indent >= 0 && !quoted && strings.IndexAny(rest, "{[") != 0:
		length = blockLength(rest, a.indent)
	case sign == ':':
		length = wordLength(rest, ",}\r\n")
	case a.indent < 0 || sign == ' ':
		length = wordLength(rest, " \t\r\n&;")
	case a.key == strings.ToUpper(a.key) && !spaced && !strings.Contains(text, "\n"): // before a command
		length = wordLength(rest, " \t")
	default: // a line of a file
		length = wordLength(rest, "\r\n")
	}
	for _, quote := range []string{`"`, `'`, `\"`} {
		if n := len(quote); strings.HasPrefix(rest, quote) && length == quotedLength(rest, quote) && length >= 2*n {
			return from + n, from + length - n
		}
	}
	return from, from + length
}

// lengthBefore returns the index of the first of stops that no backslash escapes.
func lengthBefore(text, stops string) int {
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' {
			i++
		} else if strings.IndexByte(stops, text[i]) >= 0 {
			return i
		}
	}
	return len(text)
}

// quotedLength returns the length of the quotation that text starts with, or 0
// if that is never closed.
func quotedLength(text, quote string) int {
	inside := strings.Index(text[len(quote):], quote)
	if len(quote) == 1 {
		inside = lengthBefore(text[1:], quote)
	}
	if length := inside + 2*len(quote); inside >= 0 && length <= len(text) {
		return length
	}
	return 0
}

// wordLength returns the index of the first of stops that is outside quotes and
// brackets. What is opened at the start and never closed runs to the end.
func wordLength(text, stops string) int {
	depth := 0
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case depth == 0 && strings.IndexByte(stops, c) >= 0:
			return i
		case c == '"', c == '\'', i == 0 && strings.HasPrefix(text, `\"`):
			quote := text[i : i+1]
			if c == '\\' {
				quote = `\"`
			}
			length := quotedLength(text[i:], quote)
			if length == 0 && i > 0 && i == len(text)-1 {
				return i // it closes a quotation around the whole assignment
			} else if length == 0 {
				return len(text)
			}
			i += length - 1
		case c == '\\':
			i++
		case (c == '{' || c == '[') && (i == 0 || depth > 0):
			depth++
		case (c == '}' || c == ']') && depth > 0:
			depth--
		}
	}
	return len(text)
}

// blockLength returns the length of a YAML value: the rest of its line, and the
// lines that are indented further or are the items of a list under it.
func blockLength(text string, indent int) int {
	length, offset := 0, 0
	for line := range strings.Lines(text) {
		content := strings.TrimLeft(line, " \t")
		depth := len(line) - len(content)
		if blank := strings.TrimSpace(content) == ""; !blank {
			if offset > 0 && (depth < indent || depth == indent && !strings.HasPrefix(content, "- ")) {
				break
			}
			length = offset + len(strings.TrimRight(line, "\r\n"))
		}
		offset += len(line)
	}
	return length
}

// matches masks what the value patterns find in text.
func (r *Rules) matches(text string) string {
	for _, re := range r.values {
		var out strings.Builder
		copied, group := 0, 2*min(re.NumSubexp(), 1)
		for _, match := range re.FindAllStringSubmatchIndex(text, -1) {
			from, to := match[group], match[group+1]
			if from < 0 { // a branch of the pattern that has no group
				from, to = match[0], match[1]
			}
			if from < to && !insideMask(text, from, to) {
				out.WriteString(text[copied:from] + result.Masked)
				copied = to
			}
		}
		if copied > 0 {
			text = out.String() + text[copied:]
		}
	}
	return text
}

func insideMask(text string, from, to int) bool {
	size := len(result.Masked)
	return to-from <= size && strings.Contains(text[max(to-size, 0):min(from+size, len(text))], result.Masked)
}
