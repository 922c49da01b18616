package job

import (
	"cmp"
	"slices"
	"time"

	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/result"
	"jobledger/internal/storage/rows/rowcodec"
	"jobledger/internal/storage/rows/rowkey"
	"jobledger/ledger"
	"jobledger/projections"
	"jobledger/subjects"
)

// View is the job view, for [projections.Open].
var View = projections.View{Name: "job", Version: 10, AllEvents: true, Fold: foldAll}

func foldAll(rows *projections.Rows, e ledger.Event) {
	recorded := e.Recorded
	e = rows.Dated(e)
	if e.Kind.Removes() {
		for jid := range result.Removed(e.Data) {
			remove(rows, jid)
		}
	}
	see(rows, e)
	noteGap(rows, e)
	if s := fold(rows, e); s != nil {
		s.heard = earliestOf(recorded, e.Recorded)
		index(rows, s)
		track(rows, s)
		probe(rows, s)
		link(rows, s)
		enlist(rows, s)
		trackMinion(rows, s)
		total(rows, s.before, s.after)
	}
}

// The tables of the view. None holds a result: those stay in the log.
const (
	// What each job is, which depends on its own events alone.
	heads     = "h" // jid → head
	jobRows   = "c" // jid → tally
	standings = "s" // jid, minion → standing

	terms  = "i" // field, value, time, jid
	values = "v" // field, value

	opens = "o" // jid → open
	steps = "k" // jid → []launched

	// What one job tells of another.
	signs   = "p" // jid, minion, seq → sign
	doubts  = "d" // jid, seq of a probe's silence
	parents = "u" // jid, seq → jid
	members = "e" // the jid of a rollout, seq → launched
	loans   = "x" // the jid that tells, the key of such a row

	minions = "m" // minion → minionRow
	runs    = "r" // minion, time, jid → runRow
	latests = "l" // fun, minion, time, seq
	redated = "b" // minion, time, jid of a return that claimed to precede its publish

	gaps       = "g" // seq → Gap
	gapIDs     = "z" // subject
	gapJobs    = "j" // jid, seq
	gapPeriods = "q" // until, seq of a gap that names no jobs
	gapTotals  = "w" // master, cause → report.Losses

	totals  = "t" // one totalsRow
	minutes = "n" // time → totalsRow
)

// table is what one job's fold needs of its rows: the store's, or memory.
type table interface {
	Get(key string, into any) bool
	Put(key string, value any)
}

// jobRow is the part of a job that changes with each return.
type jobRow struct {
	Counts counts
	// Known is true once the job has a head. Lookup and Time follow from that.
	Known, Lookup bool
	Time          time.Time
	// Published is the time of its first publish that can be dated, and Last that
	// of its latest event.
	Published, Last time.Time
	// Arrived is when its latest event was recorded, imports aside, and Claimed is
	// the latest time that a writer gave.
	Arrived, Claimed time.Time
}

func (n *jobRow) Fields(c *rowcodec.Coder) {
	n.Counts.Fields(c)
	rowcodec.Flags(c, &n.Known, &n.Lookup)
	rowcodec.Time(c, &n.Time)
	rowcodec.Time(c, &n.Published)
	rowcodec.Time(c, &n.Last)
	rowcodec.Time(c, &n.Arrived)
	rowcodec.Time(c, &n.Claimed)
}

func pairKey(table, jid, minion string) string { return table + rowkey.Part(jid) + minion }

// A step is one event's effect on its job, from which the rest of the view follows.
type step struct {
	ledger.Event
	at            time.Time // see timeIn; no other time of the event may order anything
	heard         time.Time // when it came, for a closer, which shares a clock that is behind
	t             table
	first         bool // the job has had no rows
	before, after jobRow
	oldHead, head *head      // if it changed; oldHead is nil for a new job
	moves         []move     // the verdicts that changed
	judged        *judgement // if the event is the return that stands
	was, is       standing   // of its minion, if so
}

type move struct {
	minion   string
	from, to Verdict
	real     bool
}

// fold applies an event to its own job. It returns nil if that has no effect.
func fold(t table, e ledger.Event) *step {
	if e.JID == "" || e.Kind == "" {
		return nil
	}
	s := &step{Event: e, t: t}
	s.first = !t.Get(jobRows+e.JID, &s.before)
	s.after, s.at = s.before, timeIn(s.before, e)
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
	s.date()
	t.Put(jobRows+e.JID, &s.after)
	return s
}

// update edits a minion's standing, and keeps the counts in step.
func (s *step) update(minion string, edit func(*standing)) {
	var st standing
	key := pairKey(standings, s.JID, minion)
	if !s.first { // no event names a minion twice
		s.t.Get(key, &st)
	}
	from := st.Verdict
	edit(&st)
	if from == "" {
		st.Real = !result.OnMaster(msgpack.Text(result.Fun(s.Data)))
	}
	s.t.Put(key, &st)
	if st.Verdict == from {
		return
	}
	s.after.Counts.add(from, -1)
	s.after.Counts.add(st.Verdict, 1)
	s.moves = append(s.moves, move{minion, from, st.Verdict, st.Real})
}

func (s *step) expect() {
	if result.Unanswerable(s.JID, s.Data) {
		return // so nobody can be blamed
	}
	syndic := msgpack.Text(s.Data.Get("syndic"))
	for _, minion := range result.Minions(s.Data) {
		s.update(minion, func(st *standing) {
			st.Expected, st.Syndic = true, cmp.Or(st.Syndic, truncate(syndic))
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
	a, digest := answerOf(s.Event), result.ReturnDigest(s.Data)
	a.Digest = string(digest[:16])
	s.update(s.Minion, func(st *standing) {
		switch {
		case st.Returns == nil:
			// A return that was only held up on its way is not late.
			st.Late = !st.MissingAt.IsZero() && latestOf(s.at, s.Occurred).After(st.MissingAt)
		case !a.fuller(st.Returns[0]):
			if a.Trimmed == 0 && !slices.ContainsFunc(st.Returns, func(old answer) bool { return old.Digest == a.Digest }) {
				st.Returns = append(st.Returns, a)
			}
			return
		}
		j := judge(s.Data)
		s.was, s.judged = *st, &j
		st.Returns, st.Verdict, st.Reason, st.States, st.Master = []answer{a}, j.Verdict, j.Reason, j.States, s.Master
		st.Shape = result.Shape(j.states, s.Minion)
		st.Fun, st.Time = msgpack.Text(s.Data.Get("fun")), s.at.Truncate(time.Microsecond)
		if len(st.Fun) > maxTerm {
			st.Fun = ""
		}
		s.is = *st
	})
}

// giveUp counts once for each minion, and never overrides a return.
func (s *step) giveUp() {
	reason := truncate(cmp.Or(msgpack.Text(s.Data.Get("reason")), "declared missing"))
	for _, minion := range result.Minions(s.Data) {
		s.update(minion, func(st *standing) {
			if st.Returns != nil || !st.MissingAt.IsZero() {
				return
			}
			st.MissingAt, st.Time, st.Reason = s.Occurred, s.at, reason
			if st.Expected {
				st.Verdict = Missing
			}
		})
	}
}
