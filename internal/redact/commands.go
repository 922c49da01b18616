package redact

import (
	"regexp"
	"slices"
	"strings"
)

// This file finds the secrets on the command lines of common programs.

// An option is how a program takes a secret.
type option struct {
	// The secret follows one of the words, and skip others. If joined is set, it may also be
	// the rest of a word that starts so.
	words  []string
	skip   int
	joined string
	// If after is set, the secret is only what follows that sign, as in user:password.
	after string
	// A bundled option may end a word of several, as in -su.
	bundled bool
}

func flag(name string) option { return option{words: []string{name}, joined: name} }

func commandNames() []keyword {
	var all []keyword
	for names, options := range map[string][]option{
		"mysql mysqldump mysqlcheck mysqlimport mysqlshow mariadb mariadb-dump": {{joined: "-p"}},
		"mysqladmin mariadb-admin": {{joined: "-p"}, {words: []string{"password"}}},
		"curl":                     {{words: []string{"-u", "--user", "-U", "--proxy-user"}, joined: "-u", after: ":", bundled: true}, {joined: "--user=", after: ":"}},
		"sshpass":                  {flag("-p")},
		"redis-cli":                {{words: []string{"-a", "AUTH", "auth", "requirepass"}}},
		"rabbitmqctl":              {{words: []string{"add_user", "change_password", "authenticate_user"}, skip: 1}},
		"ipmitool sqlcmd":          {flag("-P")},
		"smbclient":                {{words: []string{"-U"}, joined: "-U", after: "%"}},
		"keytool":                  {{words: []string{"-storepass", "-keypass", "-srcstorepass", "-deststorepass"}}},

		"ldapsearch ldapadd ldapmodify ldapdelete ldapwhoami": {flag("-w")},
		"ldappasswd": {flag("-w"), flag("-s")},
		"useradd usermod mongo mongosh mongodump mongorestore login cqlsh": {{words: []string{"-p"}}},
	} {
		for name := range strings.FieldsSeq(names) {
			for _, o := range options {
				all = append(all, keyword{name + " ", o.finder(name)})
				if o.joined != "" && o.after == "" {
					all = append(all, keyword{name + "', '", byPattern(`\S+(?: '[^']*',){0,20}? '` + o.joined + `([^']+)'`)}) // as Python prints a command
				}
			}
		}
	}
	return append(all, keyword{"chpasswd", piped(":")}, keyword{"--password-stdin", piped("")}, keyword{"passwd --stdin", piped("")}, keyword{"sudo -s", piped("")},
		keyword{"| passwd", piped("")}, keyword{"|passwd", piped("")}, keyword{"| sudo passwd", piped("")}, keyword{"htpasswd ", htpasswd})
}

func (o option) finder(program string) finder {
	return func(text string, at int) span {
		if inWord(text, at-1) {
			return span{}
		}
		skip := -1
		for word := range shellWords(text[:nextCall(text, program, at+len(program))], at+len(program)) {
			switch spelt := text[word.from:word.to]; {
			case skip == 0:
				return afterSign(text, unquoted(text, word), o.after)
			case skip > 0:
				skip--
			case slices.Contains(o.words, spelt), o.bundled && isBundle(spelt) && strings.HasSuffix(spelt, o.joined[1:]):
				skip = o.skip
			case o.joined != "" && len(spelt) > len(o.joined) && strings.HasPrefix(spelt, o.joined):
				return afterSign(text, unquoted(text, span{word.from + len(o.joined), word.to}), o.after)
			case spelt == "ssh": // it has options of its own
				return span{}
			}
		}
		return span{}
	}
}

func isBundle(word string) bool { return len(word) > 1 && word[0] == '-' && isPlain(word[1:]) }

// htpasswd finds the last argument, which -b makes the password.
func htpasswd(text string, at int) (last span) {
	const name = "htpasswd"
	var batch bool
	for word := range shellWords(text[:nextCall(text, name, at+len(name))], at+len(name)) {
		spelt := text[word.from:word.to]
		if startsWithAny(spelt, "<>") || strings.HasPrefix(spelt, "2>") {
			break
		}
		last, batch = word, batch || isBundle(spelt) && strings.Contains(spelt, "b")
	}
	if !batch {
		return span{}
	}
	return unquoted(text, last)
}

// readsPassword reports whether a command takes one on its standard input. Each return of a
// command comes here, so a plain search rules most out first.
func readsPassword(command string) bool {
	return (strings.Contains(command, "passwd") || strings.Contains(command, "-stdin") || strings.Contains(command, "sudo -S")) && passwordReader.MatchString(command)
}

var passwordReader = regexp.MustCompile(`\b(ch|smb)?passwd( |$)|-stdin\b|\bsudo -S`)

// nextCall returns where a program is named again, or else the end of the text. What follows is looked at from there.
func nextCall(text, program string, from int) int {
	if i := strings.Index(text[from:min(from+reach, len(text))], program+" "); i >= 0 && !inWord(text, from+i-1) {
		return from + i
	}
	return len(text)
}

// piped returns a finder for what `echo` feeds to a program, or a here-string does.
func piped(after string) finder {
	return func(text string, at int) span {
		ahead := text[at:min(at+24, len(text))]
		if i := strings.Index(ahead, "<<<"); i >= 0 {
			for word := range shellWords(text, at+i+len("<<<")) {
				return afterSign(text, unquoted(text, word), after)
			}
		}
		if strings.Contains(ahead[:lengthUntil(ahead, "\n")], "<<") { // a here-document, up to its last line with the sign
			from := min(at+lengthUntil(text[at:min(at+maxKey, len(text))], "\n")+1, len(text))
			fed := span{from, from}
			for line := range strings.Lines(text[from:min(from+reach, len(text))]) {
				if fed.to > from && (after == "" || !strings.Contains(line, after)) {
					break
				}
				fed.to += len(line)
			}
			return afterSign(text, span{from, from + len(strings.TrimRight(text[from:fed.to], "\r\n"))}, after)
		}
		start := max(at-300, 0)
		pipe := strings.LastIndexAny(text[start:at+1], "|\n")
		if pipe < 0 || text[start+pipe] != '|' {
			return span{}
		}
		before := text[start:][:pipe]
		var fed span
		if program := max(strings.LastIndex(before, "echo "), strings.LastIndex(before, "printf ")); program >= 0 {
			for word := range shellWords(text, start+program+strings.IndexByte(before[program:], ' ')) {
				fed = word
			}
		}
		fed = unquoted(text, fed)
		if strings.Contains(before, "%s") && !strings.Contains(text[fed.from:fed.to], after) {
			return fed // printf has the sign in its format
		}
		return afterSign(text, fed, after)
	}
}

// shellWords yields the words of one command, from a place on. A quote in the middle of a word
// ends the command, unless it follows a short option or a sign: the command may itself be in quotes.
func shellWords(text string, from int) func(func(span) bool) {
	return func(yield func(span) bool) {
		line := text[from:min(from+reach, len(text))]
		line = line[:lengthBefore(line, "\n")]
		for start, i := 0, 0; i <= len(line); i++ {
			c, word := byte(';'), line[start:i]
			if i < len(line) {
				c = line[i]
			}
			quote := quoteAt(line[i:])
			if opens := word == "" || len(word) == 2 && word[0] == '-' || strings.ContainsAny(word[len(word)-1:], "=:%"); quote != "" && opens {
				if length := quotedLength(line[i:], quote); length > 0 {
					i += length - 1
					continue
				}
			}
			switch ends := quote != "" || strings.IndexByte(";|&\r`", c) >= 0; {
			case word == "" && strings.HasPrefix(line[i:], "\\\n"): // the command goes on
				i, start = i+1, i+2
			case c == '\\' && !ends && i+1 < len(line):
				i++
			case ends || c == ' ' || c == '\t':
				if word != "" && !yield(span{from + start, from + i}) || ends {
					return
				}
				start = i + 1
			}
		}
	}
}

// quoteAt returns the quote that text starts with, or "".
func quoteAt(text string) string {
	for _, quote := range []string{`"`, `'`, `\"`} {
		if strings.HasPrefix(text, quote) {
			return quote
		}
	}
	return ""
}

// unquoted returns what is inside a word that is one quotation.
func unquoted(text string, word span) span {
	spelt := text[word.from:word.to]
	if quote := quoteAt(spelt); quote != "" && quotedLength(spelt, quote) == len(spelt) {
		return span{word.from + len(quote), word.to - len(quote)}
	}
	return word
}

func afterSign(text string, word span, sign string) span {
	at := strings.Index(text[word.from:word.to], sign)
	if at < 0 {
		return span{}
	}
	return unquoted(text, span{word.from + at + len(sign), word.to})
}
