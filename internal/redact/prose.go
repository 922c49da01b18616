package redact

import (
	"cmp"
	"iter"
	"regexp"
	"strings"
)

// This file reads the values of keys in results, which are files, diffs, logs and sentences.

func lengthUntil(text, stops string) int {
	if i := strings.IndexAny(text, stops); i >= 0 {
		return i
	}
	return len(text)
}

// valueInProse returns the span of the value, or none if the key is only a word. The sign's line ends at lineEnd.
func (a assignment) valueInProse(text string, lineEnd int) span {
	sign, line := text[a.sign], text[a.sign+1:lineEnd]
	spaced := text[a.sign-1] == ' ' || text[a.sign-1] == '\t'
	if sign == '>' {
		if inner, ok := strings.CutPrefix(line[:min(len(line), reach)], "<![CDATA["); ok {
			return span{a.sign + 1 + len("<![CDATA["), a.sign + 1 + len("<![CDATA[") + strings.Index(inner+"]]>", "]]>")}
		} else if end := strings.IndexByte(line[:min(len(line), reach)], '<'); end > 0 && strings.HasPrefix(line[end:], "</") {
			return span{a.sign + 1, a.sign + 1 + end}
		}
		return span{}
	} else if sign == '=' && strings.HasPrefix(line, ">") {
		line, spaced = line[1:], true
	}
	if sign == ':' && strings.HasPrefix(line, ": ") || sign == ',' && strings.HasPrefix(line, " <<") { // LDIF's and Erlang's
		line = strings.TrimLeft(line, ": <")
	}
	if trimmed := strings.TrimLeft(line, " \t"); sign != '=' || spaced || a.indent >= 0 && (a.key != strings.ToUpper(a.key) || len(line) < reach && !strings.Contains(trimmed, " ")) {
		line = trimmed
	}
	if len(line) > 1 && (line[0] == 'u' || line[0] == 'b') && line[1] == '\'' { // as Python prints text
		line = line[1:]
	}
	from := lineEnd - len(line)
	value := span{from, from + wordInProse(line)}
	word, quote := text[value.from:value.to], quoteAt(line)
	if length := quotedLength(line[:min(len(line), 8*reach)], quote); quote != "" && length > 0 {
		for quote == "'" && length < 8*reach && strings.HasPrefix(line[length:], quote) && quotedLength(line[length:min(len(line), 8*reach)], quote) > 0 { // YAML and SQL double it
			length += quotedLength(line[length:], quote)
		}
		value = span{from + len(quote), from + length - len(quote)}
	} else if quote != "" {
		value = span{} // it closes a quotation around the key
	}
	ofPassword := strings.Contains(strings.ToLower(a.key), "pass")

	switch blank := sign == ' ' || sign == '\t'; {
	case blank && !a.certain:
		// A configuration file has "requirepass x" on a line, and SQL "PASSWORD 'x'". A sentence has "password expired".
		last := len(line) < reach && value.from < value.to && endsLine(text[value.to+len(quote):lineEnd])
		plain := isPlain(a.key) && isTelling(strings.ToLower(a.key))
		switch {
		case strings.HasPrefix(word, "["), a.key == "passwd" && (!last || a.indent < 0): // PAM's controls, and the package
		case last && (a.indent >= 0 || a.directed) && (!plain || quote != "" || looksSecret(word)),
			ofPassword && (plain || last) && (quote != "" && plain || looksSecret(word) && !strings.ContainsAny(word, "/(")):
			return value
		}
		return span{}
	case sign == ':' && a.key == "PASS": // a test's result
		return span{}
	case sign == ':' && a.indent >= 0 && len(line) < 8 && strings.Trim(line, "|>-+ ") == "":
		return literal(text, lineEnd, a.indent)
	case quote != "":
		if sign == ':' && !a.certain && !a.quoted && !ofPassword && !looksSecret(text[value.from:value.to]) { // as in "unexpected token: 'x'"
			return span{}
		}
		return value
	case sign == ':' && a.key == "passwd" && (isPlain(word) && len(word) < len(line) || word == "files" || word == "compat"):
		return span{} // the program's message, or nsswitch.conf
	case sign == ':' && !a.certain && !a.quoted && (!looksSecret(word) && (!ofPassword || word != line || len(word) < longWord) || line == text[a.sign+1:lineEnd]):
		return span{}
	case line != "" && (line[0] == '{' || line[0] == '['):
		if len(line) < 4 { // it goes on below
			line = text[from:min(from+8*reach, len(text))]
		}
		return span{from, from + wordLength(line, " ,}&;\r\n")}
	case a.within != "":
		return span{from, from + lengthBefore(line, a.within)}
	case a.indent >= 0 && !blank && (spaced || sign == ':' || a.key != strings.ToUpper(a.key)) && !strings.Contains(text[a.start:a.sign], "--"):
		return span{from, from + len(strings.TrimRight(line, " \t,"))}
	case a.indent >= 0 && sign == '=' && len(line) < reach && !strings.Contains(text[a.start:a.sign], "--") && !beforeCommand.MatchString(line):
		return span{from, from + len(strings.TrimRight(line, " \t;"))}
	case sign == ':' && a.certain:
		return span{from, from + lengthUntil(line, ",}")}
	}
	return value
}

// longWord is the length from which a word after "password:" is taken for one.
const longWord = 12

// beforeCommand matches a variable's value that a command, another variable or a comment follows.
var beforeCommand = regexp.MustCompile(`\s(\S*[-/.$=#|&"'\\]|sh$)`)

// endsLine reports whether nothing but a semicolon or a comment is left.
func endsLine(rest string) bool {
	rest = strings.TrimLeft(rest, " \t;")
	return rest == "" || rest[0] == '#'
}

// isPlain reports whether a word has only letters.
func isPlain(word string) bool {
	return !strings.ContainsFunc(word, func(c rune) bool { return c >= 0x80 || !isLetter(byte(c)) })
}

var nextOption = regexp.MustCompile(`,\w+=|\\n|\\$`)

// wordInProse returns the length of an unquoted value that has other things after it on its line.
func wordInProse(line string) int {
	word := line[:lengthUntil(line[:min(len(line), 8*reach)], " \t&;\"'`")]
	if strings.ContainsAny(word, `,\`) {
		if end := nextOption.FindStringIndex(word); end != nil {
			word = word[:end[0]]
		}
	}
	if !strings.Contains(word, "(") {
		word = strings.TrimRight(word, "),")
	}
	return len(word)
}

// linesBelow yields the content of the lines of YAML that belong to a key, which may be in a diff.
func linesBelow(text string, lineEnd, indent int) iter.Seq[span] {
	return func(yield func(span) bool) {
		offset := lineEnd
		inDiff := strings.Contains(text[:min(len(text), reach)], "@@ ")
		for line := range strings.Lines(text[lineEnd:]) {
			content := strings.TrimLeft(line, " \t")
			if strings.HasPrefix(line, "+") || strings.HasPrefix(line, "-  ") || inDiff && strings.HasPrefix(line, "-") {
				content = strings.TrimLeft(line[1:], " \t")
			}
			depth := len(line) - len(content)
			content = strings.TrimRight(content, "\r\n")
			if offset > lineEnd && content != "" {
				if depth < indent || depth == indent && !strings.HasPrefix(content, "- ") || !yield(span{offset + depth, offset + depth + len(content)}) {
					return
				}
			}
			offset += len(line)
		}
	}
}

// literal returns the lines below a key that declares them one text.
func literal(text string, lineEnd, indent int) (s span) {
	for line := range linesBelow(text, lineEnd, indent) {
		s = span{cmp.Or(s.from, line.from), line.to}
	}
	return s
}

var entry = regexp.MustCompile(`^(?:- +)?(?:["']?([\w.-]+)["']?:(?: +|$))?`)

// nested returns the values below a key that has none on its own line, but for the settings among
// them, and where they end. A list of the names of secrets, as Compose has it, cannot be told from one of secrets.
func nested(text string, lineEnd, indent int) (found []span, end int) {
	for line := range linesBelow(text, lineEnd, indent) {
		match := entry.FindStringSubmatch(text[line.from:min(line.to, line.from+maxKey)])
		words, value := wordsOf(match[1]), span{line.from + len(match[0]), line.to}
		setting := len(words) > 0 && (settingAfter[words[len(words)-1]] || openSettings[words[len(words)-1]] || words[len(words)-1] == "port")
		end = line.to
		if !setting && strings.Trim(text[value.from:value.to], "|>-") != "" {
			found = append(found, unquoted(text, value))
		}
	}
	return found, end
}
