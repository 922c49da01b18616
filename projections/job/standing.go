package job

import (
	"slices"
	"time"

	"jobledger/internal/payload"
	"jobledger/internal/row"
	"jobledger/ledger"
)

// standing is one minion's part in a job. It has no verdict while the minion
// is neither expected nor has returned.
type standing struct {
	Verdict   Verdict
	Reason    string
	States    *States
	Expected  bool
	Syndic    string
	MissingAt time.Time // as the writer says; it decides Late, and orders nothing
	Late      bool
	// Real is false if the id only stands for a master, in a runner's job.
	Real bool
	// Fun, Master and Time are those of the return that stands. Until there is one,
	// Time is when the minion was declared missing.
	Fun     string
	Master  string
	Time    time.Time
	Returns []answer // the first stands; the rest conflict with it
	// Shape is the [states.Shape] of a state run.
	Shape string
}

func (s *standing) Fields(c *row.Coder) {
	row.Text(c, &s.Verdict)
	row.Text(c, &s.Reason)
	row.Optional(c, &s.States, statesFields)
	row.Flags(c, &s.Expected, &s.Late, &s.Real)
	row.Text(c, &s.Syndic)
	row.Time(c, &s.MissingAt)
	row.Text(c, &s.Fun)
	row.Text(c, &s.Master)
	row.Time(c, &s.Time)
	row.List(c, &s.Returns, answerFields)
	row.Text(c, &s.Shape)
}

func statesFields(c *row.Coder, s *States) {
	for _, n := range []*int{&s.Total, &s.Failed, &s.Changed, &s.Drifted} {
		row.Int(c, n)
	}
	row.Int(c, &s.Duration)
}

type answer struct {
	Seq     uint64
	Digest  string
	Size    int
	Trimmed int // the size of a trimmed copy
}

func answerFields(c *row.Coder, a *answer) {
	row.Int(c, &a.Seq)
	row.Int(c, &a.Size)
	row.Int(c, &a.Trimmed)
	row.Text(c, &a.Digest)
}

// answerOf leaves the digest out, which takes far longer than the rest.
func answerOf(e ledger.Event) answer {
	a := answer{Seq: e.Seq, Size: len(e.Data)}
	if payload.Trimmed(e.Data) {
		a.Trimmed = len(e.Data.Get("return"))
	}
	return a
}

// fuller reports whether a is more of the return that old is a trimmed copy of.
func (a answer) fuller(old answer) bool {
	return old.Trimmed > 0 && (a.Trimmed == 0 || a.Trimmed > old.Trimmed)
}

func (s standing) outcome() Outcome {
	if s.Verdict == Pending {
		s.Reason = "no return yet"
	}
	return Outcome{Verdict: s.Verdict, Reason: s.Reason, States: s.States}
}

// counts are [Counts] in the order of worstFirst.
type counts [len(worstFirst)]int

var worstFirst = [...]Verdict{Failed, Missing, Drifted, Pending, Changed, OK}

func (v Verdict) rank() int { return slices.Index(worstFirst[:], v) }

func (n *counts) Fields(c *row.Coder) {
	for i := range n {
		row.Int(c, &n[i])
	}
}

func (n *counts) of(v Verdict) int { return n[v.rank()] }

// add ignores the lack of a verdict.
func (n *counts) add(v Verdict, more int) {
	if v != "" {
		n[v.rank()] += more
	}
}

func (n *counts) status() Status { return statusOf(n.of(Pending), n.of(Failed), n.of(Missing)) }

func (n *counts) public() Counts { return nonzero(worstFirst[:], n[:]) }

func nonzero[K comparable](keys []K, counts []int) map[K]int {
	m := map[K]int{}
	for i, n := range counts {
		if n != 0 {
			m[keys[i]] = n
		}
	}
	return m
}
