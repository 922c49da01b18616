package job

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"iter"
	"maps"
	"slices"

	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/result"
	"jobledger/ledger"
	"jobledger/projections"
)

// An OutcomesQuery selects a job, and some of its minions.
type OutcomesQuery struct {
	JID string
	// Minion is one id, which the job must have. Like is a glob, or an id as it is.
	Minion, Like string
}

// Outcomes holds a job with the outcome of each minion, but none of their results.
type Outcomes struct {
	// Job lacks its minions.
	Job Job
	// Groups have the worst verdict first, and then the largest.
	Groups []Group
	// Slowest is the one minion whose states took longest, or nil.
	Slowest *Group
}

// A Group is the minions with one outcome: equal results, or state runs in which
// the same states changed or failed for the same reasons. The rest is the first's.
type Group struct {
	Outcome Outcome
	// Key stays the same as minions join.
	Key                       string
	Minions                   []string
	Late, Unexpected, Trimmed bool
	// Returns are the one that stands, and those that conflict with it.
	Returns []ReturnRef
}

// A ReturnRef says where in the log a return is, and how many bytes it has.
type ReturnRef struct {
	Seq  uint64
	Size int
}

// OutcomesOf returns a job's minions, grouped by outcome. It costs as much as there are minions, however
// large their results are.
func OutcomesOf(ctx context.Context, log *ledger.Log, store *projections.Store, q OutcomesQuery) (r Outcomes, err error) {
	jid := q.JID
	var h head
	var found bool
	err = store.Read(ctx, View, func(rows *projections.Rows) {
		r = Outcomes{}
		r.Job.Summary, h, found = summaryOf(rows, jid)
		touching := gapsOf(rows, r.Job.Summary, latest)
		if found {
			r.Job.Parent, r.Job.Children = parentOf(rows, jid, latest), children(rows, jid, latest, map[string]bool{})
			groupOutcomes(&r, q, partsOf(rows, jid, q.Minion), touching.outcome)
		}
		r.Job.Gaps = touching.found
	})
	switch {
	case err != nil:
		return Outcomes{}, err
	case !found:
		return Outcomes{}, mentionGaps(absent(ctx, log, store, jid), r.Job.Gaps)
	}
	first, err := log.Event(ctx, h.Seq)
	if first.Lost {
		r.Job.Damage = []string{startLost(h.Seq)}
	}
	r.Job.Args = first.Payload().Args
	return r, cmp.Or(err, checkOutcomes(r, q))
}

// OutcomesAt is [OutcomesOf] as it was at a sequence. It costs as much as [ShowAt].
func OutcomesAt(ctx context.Context, log *ledger.Log, store *projections.Store, q OutcomesQuery, seq uint64) (Outcomes, error) {
	j, err := ShowAt(ctx, log, store, q.JID, seq, Nobody)
	if err != nil {
		return Outcomes{}, err
	}
	r := Outcomes{Job: j}
	r.Job.Minions, r.Job.Unknown = nil, nil
	groupOutcomes(&r, q, func(yield func(string, partRow) bool) {
		for _, id := range slices.Sorted(maps.Keys(j.Minions)) {
			if id >= q.Minion && !yield(id, j.Minions[id].part) {
				return
			}
		}
	}, func(id string, _ partRow) Outcome { return j.Minions[id].Outcome })
	return r, checkOutcomes(r, q)
}

func checkOutcomes(r Outcomes, q OutcomesQuery) error {
	if q.Minion != "" && r.Groups == nil {
		return fmt.Errorf("minion %q in job %q: %w", q.Minion, q.JID, ledger.ErrNotFound)
	}
	return nil
}

// Targets returns a page of the ids of a job's minions, in order. If verdicts are given, it has
// only those with one of them. The job of a runner or a wheel has none.
func Targets(ctx context.Context, log *ledger.Log, store *projections.Store, jid string, verdicts []Verdict, page projections.Page) (ids []string, next string, err error) {
	var summary Summary
	var gaps []Gap
	ids, next, err = projections.List(ctx, store, View, page, func(rows *projections.Rows, after string) iter.Seq2[string, string] {
		summary, _, _ = summaryOf(rows, jid)
		gaps = gapsOf(rows, summary, latest).found
		return func(yield func(string, string) bool) {
			if summary.Status == "" || result.OnMaster(msgpack.Text(summary.Fun)) {
				return
			}
			for id, part := range partsOf(rows, jid, after) {
				if id != after && (verdicts == nil || slices.Contains(verdicts, part.Verdict)) && !yield(id, id) {
					return
				}
			}
		}
	})
	if err == nil && summary.Status == "" {
		err = mentionGaps(absent(ctx, log, store, jid), gaps)
	}
	return ids, next, err
}

// partsOf yields those of a job's minions, from an id on.
func partsOf(rows *projections.Rows, jid, from string) iter.Seq2[string, partRow] {
	return func(yield func(string, partRow) bool) {
		for id, part := range rowsUnder[partRow](rows, pairKey(parts, jid, ""), from) {
			if part.Verdict != "" && part.seenBy(rows.Only(), id) && !yield(id, part) {
				return
			}
		}
	}
}

// latest is beyond every sequence.
const latest = 1<<64 - 1

// absent says why a job is not in the view.
func absent(ctx context.Context, log *ledger.Log, store *projections.Store, jid string) error {
	return cmp.Or(checkRemoved(ctx, log, store, jid), notFound("job", jid))
}

// checkRemoved fails if the view knows that a job was erased or has expired.
func checkRemoved(ctx context.Context, log *ledger.Log, store *projections.Store, jid string) error {
	by, err := store.RemovedBy(ctx, jid)
	if err != nil || by == 0 {
		return err
	}
	return removed(ctx, log, jid, by)
}

// likeness is equal for the minions of one group.
type likeness struct {
	verdict                   Verdict
	reason, result            string
	late, unexpected, trimmed bool
	// alone is the id of a minion that has conflicts.
	alone string
}

// key is in the API's answers and the page's links, so the text that it hashes must stay as it is.
func (l likeness) key() string {
	const layout = "job.likeness{verdict:%q, reason:%q, result:%q, late:%t, unexpected:%t, trimmed:%t, alone:%q}"
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, layout, l.verdict, l.reason, l.result, l.late, l.unexpected, l.trimmed, l.alone)))
}

// groupOutcomes groups the parts, which come in order and from q.Minion on.
func groupOutcomes(r *Outcomes, q OutcomesQuery, all iter.Seq2[string, partRow], outcome func(string, partRow) Outcome) {
	selected, places := idLike(q.Like), map[likeness]int{}
	for id, part := range all {
		if q.Minion != "" && id != q.Minion {
			break
		} else if !selected(id) {
			continue
		}
		if part.unknown() {
			r.Job.Unknown = append(r.Job.Unknown, id)
		}
		g := Group{Outcome: outcome(id, part), Minions: []string{id}, Late: part.Late, Unexpected: r.Job.Published && !part.Expected}
		like := likeness{verdict: g.Outcome.Verdict, reason: result.Anonymize(g.Outcome.Reason, id), late: g.Late, unexpected: g.Unexpected}
		for i, a := range part.Returns {
			g.Returns = append(g.Returns, ReturnRef{Seq: a.Seq, Size: a.Size})
			if i > 0 {
				like.alone = id
				continue
			}
			g.Trimmed = a.Trimmed > 0
			like.result, like.trimmed = cmp.Or(part.Shape, a.Digest), g.Trimmed
		}
		if g.Outcome.States != nil && (r.Slowest == nil || g.Outcome.States.Duration > r.Slowest.Outcome.States.Duration) {
			r.Slowest = new(g)
		}
		if i, ok := places[like]; ok {
			r.Groups[i].Minions = append(r.Groups[i].Minions, id)
		} else {
			g.Key = like.key()
			places[like], r.Groups = len(r.Groups), append(r.Groups, g)
		}
	}
	slices.SortStableFunc(r.Groups, func(a, b Group) int {
		return cmp.Or(a.Outcome.Verdict.Rank()-b.Outcome.Verdict.Rank(), len(b.Minions)-len(a.Minions))
	})
}
