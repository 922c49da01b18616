package redact

import (
	"strings"

	"jobledger/internal/payload"
)

// maxKey bounds the search for a key in text, which keeps the work linear.
const maxKey = 100

// assignments masks the secrets that text assigns to keys: key=value as a shell
// has it, and key: value as JSON and YAML do. If text is a whole argument that
// starts with key=, all the rest is the value, since Salt reads it so.
func (r *Rules) assignments(text string, argument bool) string {
	var out strings.Builder
	copied := 0
	for at := 0; at < len(text); at++ {
		sign := text[at]
		if sign != '=' && sign != ':' {
			continue
		}
		key, start := keyBefore(text, at)
		if key == "" || strings.HasPrefix(text[at+1:], string(sign)) {
			continue
		}
		indent, opensEntry := entryAt(text, start)
		if sign == ':' && !opensEntry || !r.secret(key) {
			continue
		}
		from, to := at+1, len(text)
		if sign == ':' || text[at-1] == ' ' {
			from = len(text) - len(strings.TrimLeft(text[from:], " \t"))
		}
		if !argument || sign != '=' || start > 0 {
			from, to = valueAt(text, from, sign, indent)
		}
		if at = max(at, to-1); !harmless(text[from:to]) {
			out.WriteString(text[copied:from] + payload.Masked)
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

// keyBefore returns the key of the sign at an index, and where it starts, with
// any quote that opens it.
func keyBefore(text string, sign int) (key string, start int) {
	offset := max(sign-maxKey, 0)
	before := strings.TrimRight(text[offset:sign], " \t")
	name := strings.TrimRight(before, `"'\`)
	quoted := len(name) < len(before)
	start = len(strings.TrimRightFunc(name, func(c rune) bool {
		return c == '_' || c == '-' || c == '.' || c >= '0' && c <= '9' || c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' || c == ' ' && quoted
	}))
	return strings.TrimLeft(name[start:], "-"), offset + len(strings.TrimRight(name[:start], `"'\`))
}

// entryAt reports whether a key at an index opens an entry of a map, as it does
// not in "Enter password: ". The indent is -1 unless the key also opens a line.
func entryAt(text string, start int) (indent int, ok bool) {
	before := strings.TrimRight(text[max(start-maxKey, 0):start], " \t-")
	if before == "" || strings.HasSuffix(before, "\n") {
		return min(start, maxKey) - len(before), true
	}
	return -1, strings.HasSuffix(before, "{") || strings.HasSuffix(before, ",")
}

// valueAt returns the span of the value that begins at from, inside its quotes
// if it has them. A value that is never closed runs to the end of the text.
func valueAt(text string, from int, sign byte, indent int) (start, end int) {
	rest := text[from:]
	for _, quote := range []string{`"`, `'`, `\"`} {
		if strings.HasPrefix(rest, quote) {
			from += len(quote)
			return from, from + quotedLength(text[from:], quote)
		}
	}
	stops := " \t\r\n&;'\""
	switch {
	case strings.HasPrefix(rest, "{"), strings.HasPrefix(rest, "["):
		return from, from + bracketedLength(rest)
	case sign == ':' && indent >= 0:
		return from, from + blockLength(rest, indent)
	case sign == ':':
		stops = ",}\r\n"
	case indent >= 0 && text[from-1] == ' ': // key = value, as in an INI file
		stops = "\r\n"
	}
	return from, from + lengthBefore(rest, stops)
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

func quotedLength(text, quote string) int {
	if len(quote) == 1 {
		return lengthBefore(text, quote)
	}
	inside, _, _ := strings.Cut(text, quote)
	return len(inside)
}

func bracketedLength(text string) int {
	depth := 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"', '\'':
			i += 1 + lengthBefore(text[i+1:], text[i:i+1])
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth == 0 {
				return i + 1
			}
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
				out.WriteString(text[copied:from] + payload.Masked)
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
	size := len(payload.Masked)
	return to-from <= size && strings.Contains(text[max(to-size, 0):min(from+size, len(text))], payload.Masked)
}
