package job

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"jobledger/internal/result"
	"jobledger/internal/storage/rows/rowcodec"
	"jobledger/internal/storage/rows/rowkey"
	"jobledger/ledger"
	"jobledger/projections"
	"jobledger/subjects"
)

// View is the job view, for [projections.Open].
var View = projections.View{Name: "job", Version: 15, AllEvents: true, Prepare: prepare, Fold: foldAll, Past: newLens}

func prepare(e ledger.Event) {
	if e.Kind == subjects.Return {
		e.Payload().Judge()
		e.Payload().ReturnPrint()
	}
}

func foldAll(rows *projections.Rows, e ledger.Event) {
	recorded := e.Recorded
	e = rows.Dated(e)
	for _, jid := range e.Payload().Removal().JIDs {
		remove(rows, jid)
	}
	noteSeen(rows, e)
	noteRetired(rows, e)
	noteGap(rows, e)
	if s := fold(rows, e); s != nil {
		s.heard = earliestOf(recorded, e.Recorded)
		keepEarlier(rows, s)
		index(rows, s)
		trackOpen(rows, s)
		noteProbe(rows, s)
		linkSteps(rows, s)
		linkParent(rows, s)
		trackMinion(rows, s)
		updateTotals(rows, s.before, s.after)
	}
}

// The tables of the view. None holds a result: those stay in the log.
const (
	// What each job is, which depends on its own events alone.
	heads   = "h" // jid → head
	jobRows = "c" // jid → jobRow
	parts   = "s" // jid, minion → partRow

	// What the past needs: see earlier.go. The sequence is that of the event that replaced the row.
	spans          = "a" // pivot, jid
	earlierHeads   = "H" // jid, seq → earlierHead
	earlierParts   = "S" // jid, minion, seq → partRow
	earlierMinions = "M" // minion, seq → minionRow

	terms  = "i" // field, value, time, jid → for workJob, the sequence of the job's first event
	values = "v" // field, value

	opens = "o" // jid → open
	steps = "k" // jid → []launched

	// What one job tells of another.
	probeResults = "p" // jid, minion, seq → probeResult
	silences     = "d" // jid, seq of a probe's silence
	parents      = "u" // jid, seq → jid
	members      = "e" // the jid of a parent, seq → launched
	aboutOthers  = "x" // the jid that tells, the key of such a row

	minions  = "m" // minion → minionRow
	retirees = "R" // minion that has ever been retired
	runs     = "r" // minion, time, jid of a return that ran states or tried to
	latests  = "l" // fun, minion, time, seq
	redated  = "b" // minion, time, jid of a return that claimed to precede its publish → its sequence

	gaps       = "g" // seq → Gap
	gapIDs     = "z" // subject
	gapJobs    = "j" // jid, seq
	gapPeriods = "q" // until, seq of a gap that names no jobs
	gapTotals  = "w" // master, cause → Loss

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
	// Known is true once the job has a head. Lookup, Slice and Time follow from that.
	Known, Lookup, Slice bool
	Time                 time.Time
	// Published is the time of its first publish that can be dated, and Last that
	// of its latest event.
	Published, Last time.Time
	// Arrived is when its latest event was recorded, imports aside, and Claimed is
	// the latest time that a writer gave.
	Arrived, Claimed time.Time
	// First and Latest are the sequences of those events.
	First, Latest uint64
}

func (n *jobRow) Fields(c *rowcodec.Coder) {
	n.Counts.Fields(c)
	rowcodec.Flags(c, &n.Known, &n.Lookup, &n.Slice)
	rowcodec.Time(c, &n.Time)
	rowcodec.Time(c, &n.Published)
	rowcodec.Time(c, &n.Last)
	rowcodec.Time(c, &n.Arrived)
	rowcodec.Time(c, &n.Claimed)
	rowcodec.Int(c, &n.First)
	span := n.Latest - n.First
	rowcodec.Int(c, &span)
	n.Latest = n.First + span
}

// describe sets what follows from a head, which may be nil.
func (n *jobRow) describe(h *head) {
	n.Known = h != nil
	if h == nil {
		h = new(head)
	}
	n.Time, n.Lookup, n.Slice = h.Time, h.lookup(), h.SliceOf != ""
}

func pairKey(table, jid, minion string) string { return table + rowkey.Part(jid) + minion }

// A step is one event's effect on its job, from which the rest of the view follows.
type step struct {
	ledger.Event
	at            time.Time // see timeIn; no other time of the event may order anything
	heard         time.Time // when it came, for the timeouts, which share a clock that is behind
	t             table
	first         bool // the job has had no rows
	before, after jobRow
	oldHead, head *head              // if it changed; oldHead is nil for a new job
	moves         []move             // the minions whose verdict changed, or who were sent the job
	judged        *result.Judgement  // if the event is the return that stands
	replaced      map[string]partRow // the earlier parts that need a row, by minion
	was, is       partRow            // of its minion, if so
}

type move struct {
	minion   string
	from, to presence
}

// fold applies an event to its own job. It returns nil if that has no effect.
func fold(t table, e ledger.Event) *step {
	if e.JID == "" || e.Kind == "" {
		return nil
	}
	e.Record = e.Decoded()
	s := &step{Event: e, t: t}
	s.first = !t.Get(jobRows+e.JID, &s.before)
	s.after, s.at = s.before, timeIn(s.before, e)
	switch e.Kind {
	case subjects.Publish:
		s.publish()
		s.expect()
	case subjects.Expect:
		s.expect()
		s.noteProgress()
	case subjects.Return:
		s.standIn()
		s.addReturn()
	case subjects.Missing:
		s.declareMissing()
	default:
		return nil
	}
	s.date()
	s.after.First, s.after.Latest = cmp.Or(s.before.First, e.Seq), e.Seq
	t.Put(jobRows+e.JID, &s.after)
	return s
}

// update edits a minion's part, and keeps the counts in step.
func (s *step) update(minion string, edit func(*partRow)) {
	var part partRow
	key := pairKey(parts, s.JID, minion)
	if !s.first { // no event names a minion twice
		s.t.Get(key, &part)
	}
	old, from := part, part.presence
	edit(&part)
	if from.Verdict == "" {
		part.Real, part.Host = !result.OnMaster(s.Payload().Function()), s.Payload().Ansible != nil
	}
	s.succeed(minion, &old, &part)
	s.t.Put(key, &part)
	if part.presence == from {
		return
	}
	s.after.Counts.add(from.Verdict, -1)
	s.after.Counts.add(part.Verdict, 1)
	s.moves = append(s.moves, move{minion, from, part.presence})
}

// addReturn has the last word on repeats: the log's guard does not stop a client
// that publishes by itself. A trimmed copy stands only until there is more, and
// conflicts with nothing.
func (s *step) addReturn() {
	p := s.Payload()
	a := answerOf(s.Event)
	a.Digest = p.ReturnPrint()
	s.update(s.Minion, func(part *partRow) {
		switch {
		case part.Returns == nil:
			// A return that was only held up on its way is not late.
			part.Late = !part.MissingAt.IsZero() && latestOf(s.at, s.Occurred).After(part.MissingAt)
		case !a.Trimmed.Replaces(part.Returns[0].Trimmed):
			if a.Trimmed == 0 && !slices.ContainsFunc(part.Returns, func(old answer) bool { return old.Digest == a.Digest }) {
				part.Returns = append(part.Returns, a)
			}
			return
		}
		s.was, s.judged = *part, p.Judge()
		o := outcomeOf(s.judged)
		part.Returns, part.Verdict, part.Reason, part.States, part.Master = []answer{a}, o.Verdict, o.Reason, o.States, s.Master
		part.Excused = p.Excused
		part.Unsent, part.Tried = "", s.judged.TriedStates() && !result.OnMaster(p.Function()) && !p.IsSlice(s.JID)
		part.Fun, part.Time, part.Shape = p.Function(), s.at.Truncate(time.Microsecond), s.judged.Run.Shape(s.Minion)
		if len(part.Fun) > maxTerm {
			part.Fun = ""
		}
		s.is = *part
	})
}

// declareMissing counts once for each minion, and never overrides a return.
func (s *step) declareMissing() {
	reason := result.Truncate(cmp.Or(s.Payload().Reason, "declared missing"))
	for _, minion := range s.Payload().Minions() {
		s.update(minion, func(part *partRow) {
			if part.Returns != nil || !part.MissingAt.IsZero() {
				return
			}
			part.MissingAt, part.Time, part.Reason, part.Excused = s.Occurred, s.at, reason, part.Host && s.Payload().Excused
			if part.Verdict == Pending {
				part.Verdict = Missing
			}
		})
	}
}

// rowAt returns the row at a key, or the zero value if there is none.
func rowAt[T any](t table, key string) (row T) {
	t.Get(key, &row)
	return row
}

// rowsUnder is [projections.Rows.Ascend], and yields each row with its key.
func rowsUnder[T any](rows *projections.Rows, prefix, from string) iter.Seq2[string, T] {
	return func(yield func(string, T) bool) {
		for rest := range rows.Ascend(prefix, from) {
			if !yield(rest, rowAt[T](rows, prefix+rest)) {
				return
			}
		}
	}
}
