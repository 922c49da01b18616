package redact

import (
	"regexp"
	"strings"
)

// assignments finds the secrets that text assigns to keys: key=value and --key value as
// a shell has them, key: value as JSON, YAML and HTTP do, and the like.
func (r *Rules) assignments(text string, where place) (found []span) {
	lineEnd, nestedEnd := -1, -1
	for at := 1; at < len(text); at++ {
		if !signs[text[at]] {
			continue
		}
		a, ok := assignmentAt(text, at, len(r.keys) > 0)
		if !ok || !r.secret(a.key) && (a.key != "PWD" || !strings.HasSuffix(text[:a.start], ";")) { // which is ODBC's, and not the shell's
			continue
		} else if at > lineEnd {
			lineEnd = at + lengthUntil(text[at:], "\r\n")
		}
		var s span
		switch line := text[at+1 : lineEnd]; {
		case upstreams[a.key] && (!a.certain || strings.Contains(line[:min(len(line), 20)], "://")):
		case a.delimiter != "":
			s = span{at + 1, at + 1 + lengthUntil(line[:min(len(line), reach)], a.delimiter)}
		case where == inResult && text[at] == ':' && a.indent >= 0 && len(line) < 8 && strings.TrimSpace(line) == "":
			if at > nestedEnd {
				below, end := nested(text, lineEnd, a.indent)
				found, nestedEnd = append(found, below...), end
			}
		case where == asArgument && text[at] == '=' && a.start == 0: // Salt takes all the rest for the value
			s = span{at + 1, len(text)}
		case where != inResult && a.certain:
			s = a.value(text)
		default:
			s = a.valueInProse(text, lineEnd)
		}
		if s.from < s.to {
			found, at = append(found, s), s.to-1
		}
	}
	return found
}

var signs = [256]bool{'=': true, ':': true, ' ': true, '\t': true, '>': true, ',': true}

// An assignment is a key in text, and what surrounds it.
type assignment struct {
	key string
	// start is where the key begins, with any quote, and sign what follows it.
	start, sign int
	// indent is that of a key that opens a line, or else -1.
	indent int
	// within is the quote that opens just before the key and holds the value too.
	within string
	// delimiter is that of sed's command, if the key is in one.
	delimiter string
	// certain is false if it may as well be words of a sentence. quoted is true of a key in quotes.
	certain, quoted bool
	// directed is true of a key that follows one word at the start of a line, as in "SetEnv DB_PASSWORD x".
	directed bool
}

// switchFlag matches the flags that speak of a secret and take none.
var switchFlag = regexp.MustCompile(`^(?:no|ask|use|with|without|skip|show|prompt)-|-(?:stdin|prompt|fd)$`)

var (
	directive = regexp.MustCompile(`(?:^|\n)[-+ \t]*\w+[ \t]+$`)
	// named matches the name that a value follows, as lists of variables have it in YAML, JSON and XML.
	named = regexp.MustCompile(`(?i)\b(?:name|key)["']?\s?[=:>]\s?["']?([\w.-]+)(?:["']|</\w+>)?[-+,\s]*[<"']?$`)
)

func nameBefore(text string) string {
	if hasKeyword(text) {
		if match := named.FindStringSubmatch(text); match != nil {
			return match[1]
		}
	}
	return ""
}

// assignmentAt reports whether the sign at an index may join a key to a value.
// Unless anyKey is set, it passes over those that have no keyword.
func assignmentAt(text string, at int, anyKey bool) (a assignment, ok bool) {
	sign, rest := text[at], text[at+1:]
	blank := sign == ' ' || sign == '\t'
	if blank && (!inWord(text, at-1) || strings.IndexAny(strings.TrimLeft(rest[:min(len(rest), 40)], " \t"), "=:") == 0) || !blank && rest != "" && rest[0] == sign && !strings.HasPrefix(text[at:], ":: ") {
		return a, false
	}
	offset := max(at-maxKey, 0)
	before := strings.TrimRight(text[offset:at], " \t")
	if sign == '>' && strings.HasSuffix(before, `"`) { // an element with attributes
		if open := strings.LastIndexByte(before, '<'); open >= 0 {
			before = before[:open+lengthUntil(before[open:], " ")]
		}
	}
	before = strings.TrimSuffix(strings.TrimSuffix(before, "\x1b[0m"), "\x1b[m")
	name := strings.TrimRight(before, `"'\]`)
	a.quoted = strings.ContainsAny(before[len(name):], `"'`)
	lead := name
	for n := len(lead) - 1; n >= 0 && (inWord(lead, n) || lead[n] == '-' || lead[n] == '.' || lead[n] == ' ' && a.quoted); n-- {
		lead = lead[:n]
	}
	word := name[len(lead):]
	if !blank && strings.EqualFold(word, "value") {
		word = nameBefore(text[max(at-2*maxKey, 0) : offset+len(lead)])
	}
	if !anyKey && !hasKeyword(word) || strings.HasSuffix(lead, "/") && sign != '=' { // as in "/etc/passwd: OK"
		return a, false
	}
	unquoted := strings.TrimRight(lead, `"'\`)
	a.key, a.start, a.sign, a.indent = strings.TrimLeft(word, "-"), offset+len(unquoted), at, -1
	if end := strings.TrimSuffix(lead, "^"); sign == '=' && strings.Contains(lead, "sed ") && startsWithAny(end[max(len(end)-1, 0):], "/|#") {
		a.delimiter = end[len(end)-1:]
	}
	// Salt's comment on a command puts it in quotes.
	if !a.quoted && unquoted != lead && !strings.HasSuffix(unquoted, "Command ") {
		a.within = lead[len(lead)-1:]
	}
	line := strings.TrimRight(unquoted, " \t-+#;<>")
	if line == "" && offset == 0 || strings.HasSuffix(line, "\n") {
		a.indent = len(unquoted) - len(line)
	}

	switch sign {
	case ' ', '\t':
		a.directed = strings.IndexByte(word, '_')+strings.IndexByte(word, '-') > -2 && directive.MatchString(lead)
		a.certain = strings.HasPrefix(word, "--")
		ok = !a.certain || !switchFlag.MatchString(a.key) && !startsWithAny(rest, "-=|<>")
	case ':': // not as in "Enter password: "
		a.certain, ok = a.indent >= 0 || a.within != "" || strings.HasSuffix(line, "{") || strings.HasSuffix(line, ","), true
	case '>': // <password>
		ok = strings.HasSuffix(lead, "<") && name == before
	case ',': // define('PASSWORD', 'x'), ['--password', 'x'] and Erlang's {password, <<"x">>}
		ok = a.quoted && (strings.HasSuffix(strings.TrimRight(unquoted, " "), "define(") || strings.HasPrefix(word, "--") && !switchFlag.MatchString(a.key)) ||
			strings.HasPrefix(rest, ` <<"`)
	default:
		a.certain, ok = true, true
	}
	return a, ok && a.key != ""
}

// value returns the span of the value in an argument, inside its quotes if it has just those.
// Where its end is in doubt, it takes too much.
func (a assignment) value(text string) span {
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
	from := len(text) - len(rest)

	var length int
	switch quoted := quoteAt(rest) != ""; {
	case a.within != "" && !quoted:
		length = lengthBefore(rest, a.within+"\r\n")
	case sign == ':' && a.indent >= 0 && !quoted && !startsWithAny(rest, "{["):
		length = blockLength(rest, a.indent)
	case sign == ':':
		length = wordLength(rest, ",}\r\n")
	case a.indent < 0 || sign == ' ':
		length = wordLength(rest, " \t\r\n&;")
	case a.key == strings.ToUpper(a.key) && !spaced && a.start == 0 && !strings.Contains(text, "\n"): // before a command
		length = wordLength(rest, " \t")
	default: // a line of a file
		length = wordLength(rest, "\r\n")
	}
	return unquoted(text, span{from, from + length})
}

func startsWithAny(text, signs string) bool {
	return text != "" && strings.IndexByte(signs, text[0]) >= 0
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
			length := quotedLength(text[i:], quoteAt(text[i:]))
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
