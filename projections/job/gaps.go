package job

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"jobledger/internal/result"
	"jobledger/internal/storage/rows/rowkey"
	"jobledger/jid"
	"jobledger/ledger"
	"jobledger/projections"
	"jobledger/subjects"
)

// A Gap is records that a spool has lost, and that the log therefore lacks.
type Gap struct {
	// Seq is that of the event that tells of it.
	Seq uint64
	// One of Master and Minion is set: whose spool it was.
	Master, Minion string
	// Cause is "dropped", "refused" or "damaged".
	Cause string
	// Count is the number of records, of all jobs together.
	Count uint64
	// From and Until are when the first and the last of them occurred.
	From, Until time.Time
	// Certain is true if the job is known to have lost a record. Otherwise it was
	// only under way at the time.
	Certain bool
}

func (g Gap) host() string {
	if g.Minion != "" {
		return "minion " + g.Minion
	}
	return "master " + g.Master
}

// noteGap keeps a gap under the jobs that it names, or else under its period. The
// rows are no job's, and outlast removals as the event does.
func noteGap(rows *projections.Rows, e ledger.Event) {
	// The log stops a repeat only until the first is archived.
	if e.Kind != subjects.Gap || rows.Get(gapIDs+e.Subject, nil) {
		return
	}
	rows.Put(gapIDs+e.Subject, nil)
	told, _ := e.Payload().Gap()
	// A clock that is ahead must not put all later jobs into the period.
	arrived := func(t time.Time) time.Time { return earliestOf(t, e.Recorded) }
	g := Gap{e.Seq, e.Master, told.Minion, told.Cause, told.Count, arrived(told.From), arrived(told.Until), len(told.JIDs) > 0}
	rows.Put(gaps+rowkey.Seq(e.Seq), g)
	for _, id := range told.JIDs {
		rows.Put(pairKey(gapJobs, id, rowkey.Seq(e.Seq)), nil)
	}
	if !g.Certain {
		rows.Put(gapPeriods+rowkey.Time(g.Until)+rowkey.Seq(e.Seq), nil)
	}

	key, sum := pairKey(gapTotals, e.Master, g.Cause), Loss{Master: e.Master, Cause: g.Cause}
	rows.Get(key, &sum)
	sum.Records, sum.Latest = sum.Records+g.Count, e.Recorded
	rows.Put(key, sum)
}

// A Loss sums up the gaps of one master and cause.
type Loss struct {
	Master, Cause string
	Records       uint64
	// Latest is when the last of those gaps was recorded.
	Latest time.Time
}

// Losses sums up the gaps by master and cause. Those of all minions have no master.
func Losses(ctx context.Context, store *projections.Store) (all []Loss, err error) {
	err = store.Read(ctx, View, func(rows *projections.Rows) {
		all = nil
		for _, sum := range rowsUnder[Loss](rows, gapTotals, "") {
			all = append(all, sum)
		}
	})
	return all, err
}

// maxGaps bounds the gaps that a job lists.
const maxGaps = 10

// jobGaps finds the gaps that touch one job.
type jobGaps struct {
	// candidates holds them by the minion that lost the records, or "" for masters.
	candidates map[string][]Gap
	// found has those that name the job, or that explain something which it lacks.
	found []Gap
}

// gapsOf looks at the gaps through a sequence. The job needs only its JID.
func gapsOf(rows *projections.Rows, j Summary, through uint64) *jobGaps {
	found := &jobGaps{candidates: map[string][]Gap{}}
	load := func(seq string) (g Gap, ok bool) {
		rows.Get(gaps+seq, &g)
		g.From, g.Until = g.From.UTC(), g.Until.UTC()
		return g, g.Seq <= through
	}
	for seq := range rows.Ascend(pairKey(gapJobs, j.JID, ""), "") {
		if g, ok := load(seq); ok {
			found.candidates[g.Minion] = append(found.candidates[g.Minion], g)
			found.list(g)
		}
	}
	headless := !j.Published && !j.SelfStarted
	if j.Status == "" || j.Source == result.Ansible || !headless && j.Counts[Pending]+j.Counts[Missing] == 0 {
		return found
	}
	began := j.Time
	if issued, err := jid.Parse(j.JID); headless && err == nil && issued.Before(began) {
		began = issued
	}
	for key := range rows.Ascend(gapPeriods, rowkey.Time(began)) {
		g, ok := load(key[rowkey.Width:])
		// A master that publishes a job gets all of its returns, whichever others do too.
		elsewhere := j.Published && g.Master != "" && j.Masters != nil && !slices.Contains(j.Masters, g.Master)
		if !ok || elsewhere {
			continue
		}
		found.candidates[g.Minion] = append(found.candidates[g.Minion], g)
		if headless && g.Master != "" && !g.From.After(j.Time) {
			found.list(g)
		}
	}
	return found
}

func (f *jobGaps) list(g Gap) {
	if len(f.found) < maxGaps && !slices.ContainsFunc(f.found, func(other Gap) bool { return other.Seq == g.Seq }) {
		f.found = append(f.found, g)
	}
}

// outcome returns a minion's, and says so if its return may have fallen into a gap.
func (f *jobGaps) outcome(minion string, part partRow) Outcome {
	o := part.outcome()
	if !part.unanswered() {
		return o
	}
	for _, g := range slices.Concat(f.candidates[minion], f.candidates[""]) {
		// A minion that had been given up before a period began is missing for its own reasons.
		if !g.Certain && part.Verdict == Missing && g.From.After(part.MissingAt) {
			continue
		}
		f.list(g)
		if !o.Gap {
			o.Gap, o.Reason = true, fmt.Sprintf("%s; its return may be among the records that %s lost", o.Reason, g.host())
		}
	}
	return o
}

func (s partRow) unanswered() bool {
	return (s.Verdict == Pending || s.Verdict == Missing) && !s.unknown() && !s.Host
}

// markGaps adds a job's gaps to it and to its minions, as of its Seq.
func markGaps(rows *projections.Rows, j *Job) {
	found := gapsOf(rows, j.Summary, j.Seq)
	if len(found.candidates) > 0 {
		for _, id := range slices.Sorted(maps.Keys(j.Minions)) {
			m := j.Minions[id]
			m.Outcome = found.outcome(id, m.part)
			j.Minions[id] = m
		}
	}
	j.Gaps = found.found
}

// outcomeIn is for a reader of many parts, most of which are answered.
func outcomeIn(rows *projections.Rows, jid, minion string, part partRow) Outcome {
	if !part.unanswered() {
		return part.outcome()
	}
	touching := projections.Memo(rows, jid, func() *jobGaps {
		j, _, _ := summaryOf(rows, jid)
		return gapsOf(rows, j, latest)
	})
	return touching.outcome(minion, part)
}

// mentionGaps adds to the error of a job that is not found, if a gap has swallowed it whole.
func mentionGaps(notFound error, gaps []Gap) error {
	if gaps == nil {
		return notFound
	}
	return fmt.Errorf("%w (%s lost records of it: see event %d)", notFound, gaps[0].host(), gaps[0].Seq)
}
