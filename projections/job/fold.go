package job

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"jobledger/internal/pack"
	"jobledger/internal/payload"
	"jobledger/internal/rowkey"
	"jobledger/ledger"
	"jobledger/projections"
	"jobledger/subjects"
)

// View is the job view, for [projections.Open].
var View = projections.View{
	Name: "job", Version: 3,
	Fold: func(rows *projections.Rows, e ledger.Event) {
		if s := fold(rows, e); s != nil {
			index(rows, s)
			track(rows, s)
			link(rows, s)
			survey(rows, s)
		}
	},
}

// The tables of the view. None holds a result: those stay in the log.
const (
	// What each job is, which depends on its own events alone.
	heads     = "h" // jid → head
	tallies   = "c" // jid → tally
	standings = "s" // jid, minion → standing

	terms  = "i" // field, value, time, jid
	values = "v" // field, value

	opens    = "o" // jid → open
	awaited  = "w" // jid, minion
	liveness = "p" // jid, minion → probed

	steps   = "k" // jid → []launched
	parents = "u" // jid → jid

	minions = "m" // minion → minionRow
	runs    = "r" // minion, time, jid → runRow
	latests = "l" // fun, minion → latest
)

// table is what one job's fold needs of its rows: the store's, or memory.
type table interface {
	Get(key string, into any) bool
	Put(key string, value any)
}

// tally is the part of a job that changes with each return.
type tally struct {
	Counts Counts
	// Known is true once the job has a head, and Time is a copy of the head's.
	Known bool
	Time  time.Time
}

// standing is one minion's part in a job. It has no verdict while the minion
// is neither expected nor has returned.
type standing struct {
	Verdict   Verdict   `json:"v"`
	Reason    string    `json:"r,omitempty"`
	States    *States   `json:"n,omitempty"`
	Expected  bool      `json:"e,omitempty"`
	Syndic    string    `json:"y,omitempty"`
	MissingAt time.Time `json:"m,omitempty"`
	Late      bool      `json:"l,omitempty"`
	Returns   []answer  `json:"a,omitempty"` // the first stands; the rest conflict with it
}

type answer struct {
	Seq    uint64 `json:"s"`
	Digest string `json:"d"`
	// Trimmed is the size of a trimmed copy, and Time when that occurred.
	Trimmed int       `json:"z,omitempty"`
	Time    time.Time `json:"t,omitempty"`
}

// fuller reports whether a is more of the return that old is a trimmed copy of.
func (a answer) fuller(old answer) bool {
	return old.Trimmed > 0 && (a.Trimmed == 0 || a.Trimmed > old.Trimmed)
}

func (s standing) outcome() Outcome {
	if s.Verdict == Pending {
		s.Reason = "no return yet"
	}
	return Outcome{s.Verdict, s.Reason, s.States}
}

func pairKey(table, jid, minion string) string { return table + rowkey.Part(jid) + minion }

// A step is one event's effect on its job, from which the rest of the view follows.
type step struct {
	ledger.Event
	t             table
	before, after tally
	oldHead, head *head      // if it changed; oldHead is nil for a new job
	moves         []move     // the verdicts that changed
	judged        *judgement // if the event is the return that stands
	replaces      time.Time  // when the trimmed copy occurred that gave way to it
}

type move struct {
	minion   string
	from, to Verdict
}

// fold applies an event to its own job. It returns nil if that has no effect.
func fold(t table, e ledger.Event) *step {
	s := &step{Event: e, t: t}
	t.Get(tallies+e.JID, &s.before)
	s.after = s.before
	s.after.Counts = Counts{}
	maps.Copy(s.after.Counts, s.before.Counts)
	switch e.Kind {
	case subjects.Publish:
		s.publish()
		s.expect()
	case subjects.Expect:
		s.expect()
	case subjects.Return:
		s.adopt()
		s.observe()
	case subjects.Missing:
		s.giveUp()
	default:
		return nil
	}
	t.Put(tallies+e.JID, s.after)
	return s
}

// update edits a minion's standing, and keeps the counts in step.
func (s *step) update(minion string, edit func(*standing)) {
	var st standing
	key := pairKey(standings, s.JID, minion)
	s.t.Get(key, &st)
	from := st.Verdict
	edit(&st)
	s.t.Put(key, st)
	if st.Verdict == from {
		return
	}
	if s.after.Counts[from]--; s.after.Counts[from] <= 0 {
		delete(s.after.Counts, from)
	}
	s.after.Counts[st.Verdict]++
	s.moves = append(s.moves, move{minion, from, st.Verdict})
}

func (s *step) expect() {
	if payload.Unanswerable(s.JID, s.Data) {
		return // so nobody can be blamed
	}
	syndic := pack.Text(s.Data.Get("syndic"))
	for _, minion := range payload.Minions(s.Data) {
		s.update(minion, func(st *standing) {
			st.Expected, st.Syndic = true, cmp.Or(st.Syndic, clip(syndic))
			if st.Verdict == "" && st.MissingAt.IsZero() {
				st.Verdict = Pending
			} else if st.Verdict == "" {
				st.Verdict = Missing
			}
		})
	}
}

// observe has the last word on repeats: the log's guard does not stop a client
// that publishes by itself. A trimmed copy stands only until there is more, and
// conflicts with nothing.
func (s *step) observe() {
	digest := payload.Result(s.Data)
	a := answer{Seq: s.Seq, Digest: string(digest[:16])}
	if payload.Trimmed(s.Data) {
		a.Trimmed, a.Time = len(s.Data.Get("return")), s.credibleTime()
	}
	s.update(s.Minion, func(st *standing) {
		switch {
		case st.Returns == nil:
			// A return that was only held up on its way is not late.
			st.Late = !st.MissingAt.IsZero() && s.Occurred.After(st.MissingAt)
		case a.fuller(st.Returns[0]):
			if s.replaces = st.Returns[0].Time; a.Trimmed > 0 {
				a.Time = s.replaces
			}
		default:
			if a.Trimmed == 0 && !slices.ContainsFunc(st.Returns, func(old answer) bool { return old.Digest == a.Digest }) {
				st.Returns = append(st.Returns, a)
			}
			return
		}
		j := judge(s.Data)
		s.judged, st.Returns, st.Verdict, st.Reason, st.States = &j, []answer{a}, j.Verdict, j.Reason, j.States
	})
}

// giveUp counts once for each minion, and never overrides a return.
func (s *step) giveUp() {
	reason := clip(cmp.Or(pack.Text(s.Data.Get("reason")), "declared missing"))
	for _, minion := range payload.Minions(s.Data) {
		s.update(minion, func(st *standing) {
			if st.Returns != nil || !st.MissingAt.IsZero() {
				return
			}
			if st.MissingAt, st.Reason = s.Occurred, reason; st.Expected {
				st.Verdict = Missing
			}
		})
	}
}
