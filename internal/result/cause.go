package result

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"jobledger/internal/encoding/msgpack"
)

// A Cause is what the failures have in common that one fix would end, on whichever minion.
// A state's name is no part of it, since that often differs between hosts.
type Cause struct{ State, Function, Message string }

// Cause returns the cause of a failure on a minion.
func (f Finding) Cause(minion string) Cause {
	if looksLikeHost(minion) {
		f.State = Anonymize(f.State, minion)
	}
	return Cause{f.State, f.Function, f.Message}
}

// Naming returns a minion's cause as other minions have it, if their errors name that minion.
func (c Cause) Naming(minion string) Cause {
	c.Message = strings.ReplaceAll(c.Message, "<minion>", minion)
	return c
}

// looksLikeHost is false of a name such as nginx, which a state may have by chance.
func looksLikeHost(name string) bool { return strings.ContainsAny(name, "0123456789.") }

// noise is what differs from host to host or from run to run, in the order in which it is replaced.
// Exit codes, versions, line numbers and the ports of services stay: they tell errors apart.
var noise = []struct {
	pattern *regexp.Regexp
	with    string
}{
	{regexp.MustCompile(`(?i)\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b`), "<id>"},
	{regexp.MustCompile(`(?i)\b[0-9a-f]{2}(:[0-9a-f]{2}){5}\b`), "<address>"},
	{regexp.MustCompile(`\d{4}[-/]\d\d[-/]\d\d([T _-]\d\d[:-]\d\d([:-]\d\d)?([.,]\d+)?(Z| ?[+-]\d\d:?\d\d| UTC)?)?`), "<time>"},
	{regexp.MustCompile(`\b((Mon|Tue|Wed|Thu|Fri|Sat|Sun),? )?(\d\d?[ /])?(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[ /]\d+[ ,:]+(\d{4} )?\d\d?:\d\d:\d\d(\.\d+)?( [AP]M)?( [A-Z]{1,3}T| UTC| [+-]\d{4})?( 20\d\d)?`), "<time>"},
	{regexp.MustCompile(`\b([A-Z]\d{4} )?\d\d:\d\d:\d\d([.,]\d+)?\b|\b20\d{6}[T_-]?\d{4,12}Z?\b|\b1[5-9]\d{8}(\d{3}|\.\d+)?\b`), "<time>"},
	{regexp.MustCompile(`\b(\d+h)?(\d+m)?\d+(\.\d+)? ?(ms|s|secs?|(milli)?seconds?)\b`), "<duration>"},
	{regexp.MustCompile(`(?i)(\b(?:p?pid|process(?: id)?|thread|tid|kill)"?[ =:#(]+|/proc/)\d+`), "${1}<pid>"},
	{regexp.MustCompile(`\b\[\d{2,7}\]|\[\d{4,7}\]`), "[<pid>]"},
	{regexp.MustCompile(`\b\d+#\d+:|\b\d+( (?:Killed|Terminated|Aborted|Segmentation fault))`), "<pid>${1}"},
	{regexp.MustCompile(`(__salt\.)?\btmp(\.\w{6,10}|\w{8})\b|\bpip-[a-z-]+-\w{8}\b`), "<tmp>"},
	{regexp.MustCompile(`(/tmp/)[\w.-]*\d{4}[\w.-]*`), "${1}<tmp>"},
	{regexp.MustCompile(`(?i)(\b(?:request|trace|correlation|session|transaction|connection|query|task|job)[ _-]?id"?[=: ]+"?)[\w/+=-]+`), "${1}<id>"},
	{regexp.MustCompile(`\b0x[0-9a-f]{9,}\b|[0-9a-f]{12,}\b`), "<id>"},
}

var (
	address = regexp.MustCompile(`\b\d+(\.\d+){3,}(-\d)?|(?i:\b[0-9a-f]{1,4}(::?[0-9a-f]{1,4})+\b)`)
	// suffix is where mktemp and its like put their random signs.
	suffix = regexp.MustCompile(`(/tmp/|/[\w.-]*[._-])([A-Za-z0-9]{6,10})\b`)
	random = regexp.MustCompile(`.[A-Z].*[a-z]|[a-z].*[A-Z]|\d[A-Za-z]+\d|[A-Za-z]\d+[A-Za-z]|^\d+[A-Za-z]{2}|[A-Z].*\d`)
	// The system hands out ports from 32768 on.
	clientPort = regexp.MustCompile(`(<address>\]?(?::| port ))[3-6]\d{4}\b`)
)

// Generalize makes the same fault read the same on every minion and in every run.
func Generalize(message, minion string) string {
	message = Anonymize(message, minion)
	if host, _, ok := strings.Cut(minion, "."); ok && looksLikeHost(host) && strings.ContainsFunc(host, unicode.IsLetter) {
		message = replaceWord(message, host, "<host>")
	}
	for _, n := range noise {
		message = n.pattern.ReplaceAllString(message, n.with)
	}
	message = suffix.ReplaceAllStringFunc(message, func(text string) string {
		if parts := suffix.FindStringSubmatch(text); random.MatchString(parts[2]) {
			return parts[1] + "<tmp>"
		}
		return text
	})
	message = address.ReplaceAllStringFunc(message, func(text string) string {
		if _, err := netip.ParseAddr(text); err != nil {
			return text
		}
		return "<address>"
	})
	return clientPort.ReplaceAllString(message, "${1}<port>")
}

// Anonymize replaces a minion's id, where it stands as a word.
func Anonymize(message, minion string) string { return replaceWord(message, minion, "<minion>") }

func replaceWord(message, word, with string) string {
	// A shorter one is too likely to be a word or a number of the message.
	if len(word) < 2 || !strings.Contains(message, word) {
		return message
	}
	inWord := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
	var out strings.Builder
	for {
		before, rest, found := strings.Cut(message, word)
		out.WriteString(before)
		if !found {
			return out.String()
		}
		left, _ := utf8.DecodeLastRuneInString(out.String())
		if right, _ := utf8.DecodeRuneInString(rest); inWord(left) || inWord(right) {
			out.WriteString(word)
		} else {
			out.WriteString(with)
		}
		message = rest
	}
}

// Shape is equal for runs in which the same states made the same changes, and failed for
// the same causes: no two runs are equal in their times. It is empty for no run.
func (run Run) Shape(minion string) string {
	if run == nil {
		return ""
	}
	var notable [][]byte
	for _, s := range run {
		if !s.Notable() {
			continue
		}
		var message string
		if s.Verdict == OK {
			message = Anonymize(s.Comment, minion)
		} else if s.Verdict != Changed {
			message = s.cause(minion)
		}
		changes := msgpack.Digest(s.lastingChanges())
		text := append(make([]byte, 0, 192), changes[:]...)
		for _, part := range [...]string{s.Status(), message, Anonymize(s.ID, minion), Anonymize(s.Function, minion), Anonymize(s.Name, minion)} {
			text = append(binary.AppendUvarint(text, uint64(len(part))), part...)
		}
		notable = append(notable, text)
	}
	slices.SortFunc(notable, bytes.Compare)
	sum := sha256.Sum256(bytes.Join(notable, nil))
	return string(sum[:12])
}

// cause returns the state's [StateResult.Message] as it would read on any minion.
func (s *StateResult) cause(minion string) string {
	if s.Verdict != Failed || s.Blocked {
		return Anonymize(s.Message(), minion)
	}
	return Generalize(s.Message(), minion)
}
