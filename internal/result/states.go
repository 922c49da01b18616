package result

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"jobledger/internal/encoding/msgpack"
)

// A StateResult is how one state ended.
type StateResult int

// The results, from best to worst.
const (
	StateUnchanged StateResult = iota
	StateChanged
	StateWouldChange // in a test run
	StateFailed
)

// A State is one entry of a state run.
type State struct {
	// Key is Salt's module_|-id_|-name_|-function, the same from run to run.
	Key      string
	Result   StateResult
	Millis   float64
	Order    float64
	ChildJID string // the job that a step of an orchestration started
	// Fields is the whole entry: result, comment, changes, start_time and more.
	Fields []byte
}

const separator = "_|-"

// ParseStates returns the states in a function's return, in the order they ran, or
// nil if it is no state run. In a test run, a change counts as WouldChange even
// if its state claims success.
func ParseStates(value []byte, test bool) []State {
	var all []State
	for key, fields := range msgpack.Pairs(value) {
		s := State{Key: msgpack.Text(key), Fields: fields}
		if !strings.Contains(s.Key, separator) {
			continue
		}
		var result, changes []byte
		for name, v := range msgpack.Pairs(fields) {
			switch msgpack.Text(name) {
			case "result":
				result = v
			case "changes":
				changes = v
			case "duration":
				s.Millis = millis(v)
			case "__run_num__":
				s.Order = msgpack.Number(v)
			case "__jid__":
				s.ChildJID = msgpack.Text(v)
			}
		}
		switch changed := msgpack.Len(changes) > 0; {
		case result == nil:
			continue
		case msgpack.IsFalse(result):
			s.Result = StateFailed
		case msgpack.KindOf(result) == msgpack.Null, changed && test:
			s.Result = StateWouldChange
		case changed:
			s.Result = StateChanged
		}
		all = append(all, s)
	}
	slices.SortStableFunc(all, func(a, b State) int { return cmp.Compare(a.Order, b.Order) })
	return all
}

// millis reads a duration, which some versions write as "1.5 ms".
func millis(v []byte) float64 {
	ms := msgpack.Number(v)
	if msgpack.IsText(v) {
		ms, _ = strconv.ParseFloat(strings.TrimSuffix(msgpack.Text(v), " ms"), 64)
	}
	if ms > 0 && ms < 1e12 {
		return ms
	}
	return 0
}

// SplitKey takes a state's key apart. A name may itself hold the separator.
func SplitKey(key string) (id, function, name string) {
	parts := strings.Split(key, separator)
	if len(parts) < 4 {
		return key, "", ""
	}
	last := len(parts) - 1
	return parts[1], parts[0] + "." + parts[last], strings.Join(parts[2:last], separator)
}

// Comment returns what the state said about itself.
func (s State) Comment() string { return Lines(msgpack.Get(s.Fields, "comment")) }

// Lines returns a text, or a list of texts with one on each line.
func Lines(v []byte) string {
	var lines []string
	for item := range msgpack.Items(v) {
		lines = append(lines, msgpack.Text(item))
	}
	return cmp.Or(msgpack.Text(v), strings.Join(lines, "\n"))
}

// Blocked reports whether the state failed only because another did.
func (s State) Blocked() bool { return strings.HasPrefix(s.Comment(), "One or more requisite failed") }

// SortByBlame puts the worst results first, and before all the failures that are no other's fault.
func SortByBlame(run []State) {
	rank := func(s State) StateResult {
		if s.Result == StateFailed && !s.Blocked() {
			return StateFailed + 1
		}
		return s.Result
	}
	slices.SortStableFunc(run, func(a, b State) int { return cmp.Compare(rank(b), rank(a)) })
}

// Message says on one line why the state failed. A command's comment says only
// that it ran, so the end of its error output is added.
func (s State) Message() string {
	message := Gist(s.Comment())
	if stderr := strings.TrimSpace(msgpack.Text(msgpack.Get(msgpack.Get(s.Fields, "changes"), "stderr"))); stderr != "" {
		message += ": " + lastLine(stderr)
	}
	return message
}

// Shape is equal for runs in which the same states did the same, and failed for the
// same reasons: no two runs are equal in their times. It is empty for no run.
func Shape(run []State, minion string) string {
	if run == nil {
		return ""
	}
	var notable []string
	for _, s := range run {
		if s.Result == StateUnchanged {
			continue
		}
		id, function, _ := SplitKey(s.Key)
		line := fmt.Sprint(s.Result, id, function)
		if s.Result == StateFailed {
			line += s.Message()
		}
		notable = append(notable, Anonymize(line, minion))
	}
	slices.Sort(notable)
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", notable))
	return string(sum[:12])
}

// Gist puts a message on one line. Of a traceback it keeps the last.
func Gist(text string) string {
	text = strings.TrimSpace(text)
	if before, _, ok := strings.Cut(text, "Traceback (most recent call last)"); ok {
		text = before + lastLine(text)
	}
	return strings.Join(strings.Fields(text[:min(len(text), 2000)]), " ")
}

func lastLine(text string) string {
	return strings.TrimSpace(text[strings.LastIndexByte(text, '\n')+1:])
}

// Orchestrated returns the state run inside an orchestration's return, or nil.
func Orchestrated(value []byte) []byte {
	if msgpack.Text(msgpack.Get(value, "outputter")) != "highstate" || msgpack.Get(value, "retcode") == nil {
		return nil
	}
	for _, run := range msgpack.Pairs(msgpack.Get(value, "data")) {
		return run
	}
	return nil
}

// Anonymize replaces a minion's id, where it stands as a word, so that the same
// fault reads the same on every minion.
func Anonymize(message, minion string) string {
	// A shorter id is too likely to be a word or a number of the message.
	if len(minion) < 2 {
		return message
	}
	inWord := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
	var out strings.Builder
	for {
		before, rest, found := strings.Cut(message, minion)
		out.WriteString(before)
		if !found {
			return out.String()
		}
		left, _ := utf8.DecodeLastRuneInString(out.String())
		if right, _ := utf8.DecodeRuneInString(rest); inWord(left) || inWord(right) {
			out.WriteString(minion)
		} else {
			out.WriteString("<minion>")
		}
		message = rest
	}
}
