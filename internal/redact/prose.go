package redact

import (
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
		if end := strings.IndexByte(line[:min(len(line), reach)], '<'); end > 0 && strings.HasPrefix(line[end:], "</") {
			return span{a.sign + 1, a.sign + 1 + end}
		}
		return span{}
	} else if sign == '=' && strings.HasPrefix(line, ">") {
		line, spaced = line[1:], true
	}
	if sign != '=' || spaced || a.indent >= 0 && a.key != strings.ToUpper(a.key) {
		line = strings.TrimLeft(line, " \t")
	}
	if len(line) > 1 && (line[0] == 'u' || line[0] == 'b') && line[1] == '\'' { // as Python prints text
		line = line[1:]
	}
	from := lineEnd - len(line)
	value := span{from, from + wordInProse(line)}
	word, quote := text[value.from:value.to], quoteAt(line)
	if length := quotedLength(line[:min(len(line), 8*reach)], quote); quote != "" && length > 0 {
		value = span{from + len(quote), from + length - len(quote)}
	} else if quote != "" {
		value = span{} // it closes a quotation around the key
	}
	ofPassword := strings.Contains(strings.ToLower(a.key), "pass")

	switch blank := sign == ' ' || sign == '\t'; {
	case blank && !a.certain:
		// A configuration file has "requirepass x" on a line, and SQL "PASSWORD 'x'". A sentence has "password expired".
		alone := a.indent >= 0 && len(line) < reach && strings.TrimRight(line, " ;") == word
		plain := isPlain(a.key) && isTelling(strings.ToLower(a.key))
		if alone && (!plain || looksSecret(word)) || ofPassword && plain && (quote != "" || looksSecret(word) && !strings.ContainsAny(word, "/(")) {
			return value
		}
		return span{}
	case sign == ':' && a.indent >= 0 && len(line) < 8 && strings.Trim(line, "|>-+ ") == "":
		return block(text, lineEnd, a.indent, strings.TrimSpace(line) != "")
	case quote != "":
		if sign == ':' && !a.certain && !a.quoted && !ofPassword && !looksSecret(text[value.from:value.to]) { // as in "unexpected token: 'x'"
			return span{}
		}
		return value
	case sign == ':' && a.key == "passwd" && (isPlain(word) && len(word) < len(line) || word == "files" || word == "compat"):
		return span{} // the program's message, or nsswitch.conf
	case sign == ':' && !a.certain && !a.quoted && (!looksSecret(word) || line == text[a.sign+1:lineEnd]):
		return span{}
	case line != "" && (line[0] == '{' || line[0] == '['):
		return span{from, from + wordLength(line, " ,}&;")}
	case a.within != "":
		return span{from, from + lengthBefore(line, a.within)}
	case a.indent >= 0 && !blank && (spaced || sign == ':' || a.key != strings.ToUpper(a.key)) && !strings.Contains(text[a.start:a.sign], "--"):
		return span{from, from + len(strings.TrimRight(line, " \t,"))}
	case sign == ':' && a.certain:
		return span{from, from + lengthUntil(line, ",}")}
	}
	return value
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

var hasKey = regexp.MustCompile(`^(- )?[\w.-]+:(\s|$)`)

// block returns the lines of YAML below a key that has no value on its own line. Unless
// they are declared a literal, they may have keys of their own, which speak for themselves.
func block(text string, lineEnd, indent int, literal bool) (s span) {
	offset := lineEnd
	for line := range strings.Lines(text[lineEnd:]) {
		content := strings.TrimLeft(line, " \t")
		if strings.HasPrefix(line, "+") || strings.HasPrefix(line, "-  ") { // in a diff
			content = strings.TrimLeft(line[1:], " \t")
		}
		depth := len(line) - len(content)
		content = strings.TrimRight(content, "\r\n")
		switch {
		case offset == lineEnd || content == "" && s.to > 0:
		case depth <= indent || !literal && (hasKey.MatchString(content[:min(len(content), maxKey)]) || strings.Trim(content, "-") == ""):
			return s
		case s.to == 0:
			s = span{offset + depth, offset + depth + len(content)}
		default:
			s.to = offset + depth + len(content)
		}
		offset += len(line)
	}
	return s
}
