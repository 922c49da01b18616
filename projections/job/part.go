package job

import (
	"time"

	"jobledger/internal/result"
	"jobledger/internal/storage/rows/rowcodec"
	"jobledger/ledger"
)

// partRow is one minion's part in a job. It has no verdict while the minion
// is neither expected nor has returned.
type partRow struct {
	presence
	Reason    string
	States    *States
	Expected  bool
	Syndic    string
	MissingAt time.Time // as the writer says; it decides Late, and orders nothing
	Late      bool
	// Excused is true of a host that is missing because its run was cut short.
	Excused bool
	// Relays is true if the id is a syndic's, and Tried if the return ran states or tried to.
	Relays, Tried bool
	// Slice is the JID under which it was sent its part of a batch, if that is another.
	Slice string
	// Fun, Master and Time are those of the return that stands. Until there is one,
	// Time is when the minion was declared missing.
	Fun     string
	Master  string
	Time    time.Time
	Returns []answer // the first stands; the rest conflict with it
	// Shape is the [result.Run.Shape] of a state run.
	Shape string
	// Since is the sequence of the event that made this version. If the one before was
	// plainly awaited, it may have no row, and Asked is then its Since.
	Since, Asked uint64
}

// presence is what the counts and the index know of a part.
type presence struct {
	Verdict Verdict
	Unsent  unsent
	// Real is false if the id only stands for a master, in a runner's job.
	Real bool
	// Host is true in a job of Ansible.
	Host bool
}

// counts reports whether the job is one of the minion's. A mistyped name makes no minion.
func (p presence) counts() bool { return p.Verdict != "" && p.Unsent == "" }

func partOf(t table, jid, minion string) partRow {
	return rowAt[partRow](t, pairKey(parts, jid, minion))
}

func (s *partRow) Fields(c *rowcodec.Coder) {
	rowcodec.Text(c, &s.Verdict)
	rowcodec.Text(c, &s.Reason)
	rowcodec.Optional(c, &s.States, statesFields)
	rowcodec.Flags(c, &s.Expected, &s.Late, &s.Real, &s.Relays, &s.Tried, &s.Host, &s.Excused)
	rowcodec.Text(c, &s.Unsent)
	rowcodec.Text(c, &s.Slice)
	rowcodec.Text(c, &s.Syndic)
	rowcodec.Time(c, &s.MissingAt)
	rowcodec.Text(c, &s.Fun)
	rowcodec.Text(c, &s.Master)
	rowcodec.Time(c, &s.Time)
	rowcodec.List(c, &s.Returns, answerFields)
	rowcodec.Text(c, &s.Shape)
	var answered uint64 // mostly the same as Since
	if s.Returns != nil {
		answered = s.Returns[0].Seq
	}
	later := s.Since - answered
	rowcodec.Int(c, &later)
	s.Since = answered + later
	rowcodec.Int(c, &s.Asked)
}

func statesFields(c *rowcodec.Coder, s *States) {
	for _, n := range []*int{&s.Total, &s.Failed, &s.Changed, &s.Drifted} {
		rowcodec.Int(c, n)
	}
	rowcodec.Int(c, &s.Duration)
}

type answer struct {
	Seq     uint64
	Digest  string
	Size    int
	Trimmed result.Fullness
}

func answerFields(c *rowcodec.Coder, a *answer) {
	rowcodec.Int(c, &a.Seq)
	rowcodec.Int(c, &a.Size)
	rowcodec.Int(c, &a.Trimmed)
	rowcodec.Text(c, &a.Digest)
}

// answerOf leaves the digest out, which takes far longer than the rest.
func answerOf(e ledger.Event) answer {
	return answer{Seq: e.Seq, Size: len(e.Data), Trimmed: e.Payload().Fullness()}
}

func (s partRow) outcome() Outcome {
	switch {
	case s.Verdict == Pending && s.Unsent == queued:
		s.Reason = "its turn in the batch has not come"
	case s.Verdict == Pending && s.Host:
		s.Reason = "its run has not ended"
	case s.Verdict == Pending:
		s.Reason = "no return yet"
	case s.Unsent == keyless:
		s.Reason = "not sent, as the master has no key for it"
	}
	return Outcome{Verdict: s.Verdict, Reason: s.Reason, States: s.States}
}

// unknown reports whether the id is a name that the master could not send the job to.
func (s partRow) unknown() bool { return s.Unsent == keyless && s.Verdict == Missing }

// counts are [Counts] in the order of [result.WorstFirst].
type counts [len(result.WorstFirst)]int

func (n *counts) Fields(c *rowcodec.Coder) {
	for i := range n {
		rowcodec.Int(c, &n[i])
	}
}

func (n *counts) of(v Verdict) int { return n[v.Rank()] }

// add ignores the lack of a verdict.
func (n *counts) add(v Verdict, more int) {
	if v != "" {
		n[v.Rank()] += more
	}
}

func (n *counts) status() Status { return statusOf(n.of(Pending), n.of(Failed), n.of(Missing)) }

func (n *counts) public() Counts { return nonzero(result.WorstFirst[:], n[:]) }

func nonzero[K comparable](keys []K, counts []int) map[K]int {
	m := map[K]int{}
	for i, n := range counts {
		if n != 0 {
			m[keys[i]] = n
		}
	}
	return m
}
