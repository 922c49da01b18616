package result

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A Cause is what equal failures have in common, on whichever minion. A state's
// name is no part of it, since that often holds the minion's id.
type Cause struct{ State, Function, Message string }

// A Failure is a state that failed, or with no Mark a run that failed as a whole.
type Failure struct {
	Cause
	Name, Mark string
	Blocked    bool
}

// MarkWidth is the length of a [StateResult.Mark].
const MarkWidth = 8

// Mark is a short hash of the state's key.
func (s *StateResult) Mark() string {
	sum := sha256.Sum256([]byte(s.Key))
	return string(sum[:MarkWidth])
}

// Failures returns what failed in a minion's state run.
func (j *Judgement) Failures(minion string) (all []Failure) {
	clip := func(name string) string { return name[:min(len(name), 4096)] }
	for _, s := range j.Run {
		if s.Verdict == Failed {
			cause := Cause{clip(s.ID), clip(s.Function), Truncate(Anonymize(s.Message(), minion))}
			all = append(all, Failure{cause, clip(s.Name), s.Mark(), s.Blocked})
		}
	}
	if j.Verdict == Failed && all == nil {
		return []Failure{{Cause: Cause{Message: Anonymize(j.Reason, minion)}}}
	}
	return all
}

// Culprits leaves out the states that failed only because another did, unless those are all.
func Culprits(all []Failure) []Failure {
	if own := slices.DeleteFunc(slices.Clone(all), func(f Failure) bool { return f.Blocked }); len(own) > 0 {
		return own
	}
	return all
}

// Message says on one line why the state failed. A command's comment says only
// that it ran, so the end of its error output is added.
func (s *StateResult) Message() string {
	if stderr := strings.TrimSpace(s.Stderr); stderr != "" {
		return Gist(s.Comment) + ": " + lastLine(stderr)
	}
	return Gist(s.Comment)
}

// Shape is equal for runs in which the same states did the same, and failed for the
// same reasons: no two runs are equal in their times. It is empty for no run.
// The key of a group of minions, which users see, is drawn from it.
func (run Run) Shape(minion string) string {
	if run == nil {
		return ""
	}
	var notable []string
	for _, s := range run {
		if s.Verdict == OK {
			continue
		}
		line := fmt.Sprint(severity(s.Verdict), s.ID, s.Function)
		if s.Verdict == Failed {
			line += s.Message()
		}
		notable = append(notable, Anonymize(line, minion))
	}
	slices.Sort(notable)
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", notable))
	return string(sum[:12])
}

// Gist puts a message on one line. Of a Python traceback it keeps the last.
func Gist(text string) string {
	text = strings.TrimSpace(text)
	if before, _, ok := strings.Cut(text, traceback); ok {
		text = before + lastLine(text)
	}
	return strings.Join(strings.Fields(text[:min(len(text), 2000)]), " ")
}

func lastLine(text string) string {
	return strings.TrimSpace(text[strings.LastIndexByte(text, '\n')+1:])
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

// MaxText bounds the texts that views keep of what users wrote.
const MaxText = 200

// Truncate returns s as short, valid text.
func Truncate(s string) string {
	s = strings.ToValidUTF8(s[:min(len(s), 2*MaxText)], "\ufffd")
	if len(s) <= MaxText {
		return s
	}
	end := MaxText
	for !utf8.RuneStart(s[end]) {
		end--
	}
	return s[:end] + "…"
}
