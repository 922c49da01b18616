package redact

import (
	"bytes"
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/result"
	"jobledger/subjects"
)

const (
	// A shorter secret is too likely to occur by chance.
	minEcho = 4
	// A longer one is looked for in pieces, which keeps the search linear.
	maxPiece = 128
	// maxEchoes bounds the bytes that are looked for.
	maxEchoes = 1 << 20
)

// echoes are the secrets to look for in the rest of a payload.
type echoes struct {
	// words count only as whole words, since they could be part of any other.
	words    map[string]bool
	replacer *strings.Replacer // for the others
	all      map[string]bool
	// few holds them all, if a search of a value's bytes is the faster way to rule them out.
	few [][]byte
}

// newEchoes returns nil if the data has none of the secrets.
func newEchoes(secrets []string, data []byte) *echoes {
	e, room := &echoes{words: map[string]bool{}, all: map[string]bool{}}, maxEchoes
	slices.Sort(secrets)
	secrets = slices.Compact(secrets)
	var others []string
	searches := 128
	for _, secret := range secrets {
		for _, piece := range spellings(secret) {
			// While there are few, one search of the bytes rules most of them out.
			searches--
			unseen := searches > 0 && !bytes.Contains(data, []byte(piece)) && !isNumber(piece)
			if len(piece) < minEcho || e.all[piece] || room < 0 || unseen {
				continue
			}
			e.all[piece], room = true, room-len(piece)
			if isWord(piece) {
				e.words[piece] = true
			} else {
				others = append(others, piece)
			}
		}
	}
	if len(e.all) == 0 {
		return nil
	}
	if all := slices.Collect(maps.Keys(e.all)); len(all) <= 16 && !slices.ContainsFunc(all, isNumber) {
		for _, piece := range all {
			e.few = append(e.few, []byte(piece))
		}
	}
	slices.SortFunc(others, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	pairs := []string{result.Masked, result.Masked}
	for _, piece := range others {
		pairs = append(pairs, piece, result.Masked)
	}
	e.replacer = strings.NewReplacer(pairs...)
	return e
}

// spellings returns the pieces in which a secret may be repeated: as it is, quoted, in a URL, and line by line.
func spellings(secret string) (all []string) {
	forms := []string{secret}
	if len(secret) <= reach {
		unescaped, _ := url.PathUnescape(secret)
		quoted := strconv.Quote(secret)
		forms = append(forms, strings.Trim(secret, `"'`), quoted[1:len(quoted)-1], url.QueryEscape(secret), unescaped)
		if !isPlain(secret) {
			ascii := strconv.QuoteToASCII(secret)
			forms = append(forms, ascii[1:len(ascii)-1], strings.ReplaceAll(url.QueryEscape(secret), "+", "%20"))
			for _, escape := range [][2]string{{"'", `\'`}, {"'", `''`}, {"'", `'\''`}, {"'", `'"'"'`}, {"\n", "\n+"}, {"\n", "\n-"}, {"\n", "\n "}} {
				forms = append(forms, strings.ReplaceAll(secret, escape[0], escape[1]))
			}
			forms = append(forms, strings.ReplaceAll(quoted[1:len(quoted)-1], "/", `\/`))
		}
	}
	if strings.Contains(secret, "\n") {
		for line := range strings.Lines(secret) {
			line = strings.Trim(line, " \t\r\n+-")
			if len(line) >= 16 && !strings.HasSuffix(line, " KEY") {
				forms = append(forms, line)
			}
		}
	}
	slices.Sort(forms)
	for _, form := range slices.Compact(forms) {
		for len(form) > maxPiece+minEcho {
			all, form = append(all, form[:maxPiece]), form[maxPiece:]
		}
		all = append(all, form)
	}
	return all
}

func isNumber(text string) bool { return strings.Trim(text, "0123456789") == "" }

// isWord reports whether a secret is so weak that it could be a word or a number of any text.
func isWord(secret string) bool {
	alphanumeric := !strings.ContainsFunc(secret, func(c rune) bool { return c >= 0x80 || !isLetter(byte(c)) && !isDigit(byte(c)) })
	return alphanumeric && (len(secret) < 6 || len(secret) < 12 && (isPlain(secret) || isNumber(secret)))
}

// mask leaves the words, if a text names something that must be the same from run to run.
func (e *echoes) mask(text string, names bool) string {
	text = e.replacer.Replace(text)
	var found []span
	for start, i := 0, 0; i <= len(text) && len(e.words) > 0; i++ {
		if i < len(text) && (isLetter(text[i]) || isDigit(text[i])) {
			continue
		}
		if word := text[start:i]; e.words[word] && (!isPlain(word) || !names && !tells(word)) && !insideMask(text, span{start, i}) {
			found = append(found, span{start, i})
		}
		start = i + 1
	}
	text = without(text, found)
	for strings.Contains(text, result.Masked+result.Masked) {
		text = strings.ReplaceAll(text, result.Masked+result.Masked, result.Masked)
	}
	return text
}

// echo masks the secrets all over a payload, but for the fields that say which job it is.
func (m *masker) echo(e *echoes, data []byte) []byte {
	m.rekey = func(key string) string { return e.mask(key, true) }
	for i, path := range m.masked {
		m.masked[i] = m.rekey(path)
	}
	var payload func(data []byte) []byte
	payload = func(data []byte) []byte {
		p := result.Decode(subjects.Return, data)
		return m.each(data, func(s step, value []byte) []byte {
			switch role := result.RoleOf(msgpack.Text(s.key)); {
			case role == result.HoldsIdentity, role == result.HoldsValue && m.kept:
				return nil
			case role == result.HoldsValue && p.Wrapped():
				return payload(value)
			}
			return m.echoIn(e, s.key, value)
		})
	}
	clean := orElse(payload(data), data)
	m.masked = distinct(m.masked)
	return clean
}

func (m *masker) echoIn(e *echoes, key, value []byte) []byte {
	switch kind := msgpack.KindOf(value); {
	case e.few != nil && !slices.ContainsFunc(e.few, func(piece []byte) bool { return bytes.Contains(value, piece) }):
		return nil
	case kind == msgpack.Str || kind == msgpack.Bin:
		return m.retext(value, e.mask(msgpack.Text(value), result.NamesState(key)))
	case kind == msgpack.Int:
		// A short number is more likely a port, a process or a size.
		if number := msgpack.Value(value).String(); len(number) >= 6 && e.all[number] {
			return m.replace(value)
		}
		return nil
	}
	return m.each(value, func(s step, inner []byte) []byte { return m.echoIn(e, s.key, inner) })
}

func distinct(paths []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(paths, func(path string) bool {
		again := seen[path]
		seen[path] = true
		return again
	})
}

// Remove returns data in which one value is masked wherever it stands, and the paths of that.
// Unlike a secret that the rules have found, it also goes from inside words and from every field.
func Remove(value string, data []byte) (clean []byte, paths []string) {
	e := newEchoes([]string{value}, data)
	if e == nil {
		return data, nil
	}
	if e.words[value] {
		e.words, e.replacer = nil, strings.NewReplacer(result.Masked, result.Masked, value, result.Masked)
	}
	m := &masker{Rules: &Rules{}, rekey: func(key string) string { return e.mask(key, false) }}
	return orElse(m.echoIn(e, nil, data), data), m.masked
}
