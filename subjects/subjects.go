// Package subjects builds and parses the ledger's NATS subjects. It is pure.
//
// A JID or minion id is always exactly one token, so the filter of one job
// matches no subject of another, whatever their ids contain.
package subjects

import (
	"fmt"
	"strings"
)

// Kind says what an event on a subject is about.
type Kind string

// The kinds of job event.
const (
	Publish Kind = "publish" // what was asked, and of whom
	Return  Kind = "return"  // one minion's answer
	Expect  Kind = "expect"  // more minions that should answer
	Missing Kind = "missing" // minions that are no longer waited for
	NoCache Kind = "nocache" // the job's results must not be kept
)

// The kinds of removal. Each names jobs that are taken out whole.
const (
	Erase  Kind = "erase"  // on an operator's word
	Expire Kind = "expire" // by a retention rule
)

// Token is the kind of the ledger's note that a token was created or revoked.
const Token Kind = "token"

// Gap is the kind of a master's or a minion's note that its spool has lost records.
const Gap Kind = "gap"

// Retire is the kind of an operator's word that some minions are gone.
const Retire Kind = "retire"

// Redact is the kind of the ledger's notes that secrets were taken out of earlier events.
const Redact Kind = "redact"

// Topology is the kind of one change to the fleet's shape.
const Topology Kind = "topology"

// All changes share a subject, so that one guard orders their writers.
const topologySubject = "topology.change"

// OfJob reports whether events of kind k belong to a job.
func (k Kind) OfJob() bool {
	_, ok := verbs[form{kind: k}]
	return ok
}

// Removes reports whether k is [Erase] or [Expire].
func (k Kind) Removes() bool { return k == Erase || k == Expire }

// OfLedger reports whether events of kind k are the ledger's own, on a subject under "ledger".
func (k Kind) OfLedger() bool {
	return k.Removes() || k == Token || k == Gap || k == Retire || k == Redact
}

// A Subject is the parsed form of an event's subject:
//
//	Kind     first of its kind        with a Variant
//	Publish  job.<jid>.new            job.<jid>.republish.<variant>
//	Return   job.<jid>.ret.<minion>   job.<jid>.conflict.<minion>.<variant>
//	 Trimmed job.<jid>.trim.<minion>  job.<jid>.trim.<minion>.<variant>
//	Expect   job.<jid>.expect         job.<jid>.expect.<variant>
//	Missing  job.<jid>.missing        job.<jid>.missing.<variant>
//	NoCache  job.<jid>.nocache        job.<jid>.nocache.<variant>
//	Erase                             ledger.erase.<variant>
//	Expire                            ledger.expire.<variant>
//	Token                             ledger.token.<variant>
//	Gap                               ledger.gap.<variant>
//	Retire                            ledger.retire.<variant>
//	Topology topology.change
type Subject struct {
	Kind   Kind
	JID    string
	Minion string // of a Return
	// Trimmed marks a copy of a Return that lacks its large values. It has a
	// subject of its own, so that the whole return finds its place empty.
	Trimmed bool
	// Variant tells apart the later events that differ from the first.
	Variant string
}

type form struct {
	kind    Kind
	trimmed bool
}

var verbs = map[form]struct{ first, later string }{
	{Publish, false}: {"new", "republish"},
	{Return, false}:  {"ret", "conflict"},
	{Return, true}:   {"trim", "trim"},
	{Expect, false}:  {"expect", "expect"},
	{Missing, false}: {"missing", "missing"},
	{NoCache, false}: {"nocache", "nocache"},
}

// Job returns the filter that matches all events of one job and no others.
func Job(jid string) string { return "job." + Escape(jid) + ".>" }

// String returns the subject as NATS sees it.
func (s Subject) String() string {
	if s.Kind == Topology {
		return topologySubject
	} else if s.Kind.OfLedger() {
		return "ledger." + string(s.Kind) + "." + Escape(s.Variant)
	}
	verb := verbs[form{s.Kind, s.Trimmed}]
	tokens := append(make([]string, 0, 5), "job", Escape(s.JID), verb.first)
	if s.Kind == Return {
		tokens = append(tokens, Escape(s.Minion))
	}
	if s.Variant != "" {
		tokens[2] = verb.later
		tokens = append(tokens, Escape(s.Variant))
	}
	return strings.Join(tokens, ".")
}

// Parse is the inverse of [Subject.String], and accepts nothing else.
func Parse(subject string) (Subject, error) {
	if subject == topologySubject {
		return Subject{Kind: Topology}, nil
	}
	tokens := strings.Split(subject, ".")
	isReturn := len(tokens) == 4 && tokens[0] == "job" && tokens[2] == "ret"
	for i, token := range tokens {
		var err error
		if tokens[i], err = Unescape(token); err != nil {
			return Subject{}, err
		}
	}
	if isReturn { // as nearly all are
		return Subject{Kind: Return, JID: tokens[1], Minion: tokens[3]}, nil
	} else if len(tokens) == 3 {
		if s := (Subject{Kind: Kind(tokens[1]), Variant: tokens[2]}); s.Kind.OfLedger() && s.String() == subject {
			return s, nil
		}
	}
	for f, verb := range verbs {
		if len(tokens) < 3 || tokens[2] != verb.first && tokens[2] != verb.later {
			continue
		}
		s, rest := Subject{Kind: f.kind, JID: tokens[1], Trimmed: f.trimmed}, tokens[3:]
		if s.Kind == Return && len(rest) > 0 {
			s.Minion, rest = rest[0], rest[1:]
		}
		if len(rest) > 0 {
			s.Variant = rest[0]
		}
		if s.String() == subject {
			return s, nil
		}
	}
	return Subject{}, fmt.Errorf("%.200q is not the subject of a job event, such as job.<jid>.new or job.<jid>.ret.<minion>", subject)
}
