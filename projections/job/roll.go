package job

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"iter"
	"maps"
	"slices"

	"jobledger/internal/states"
	"jobledger/ledger"
	"jobledger/projections"
)

// A Roll is a job with the outcome of each minion, but none of their results.
type Roll struct {
	Summary
	Args     ledger.Value
	Unknown  []string
	Parent   string
	Children []Child
	// Groups have the worst verdict first, and then the largest.
	Groups []Group
	// Slowest is the one minion whose states took longest, or nil.
	Slowest *Group
	// Damage says what the log has lost of the job's start.
	Damage []string
}

// A RollQuery selects a job, and some of its minions.
type RollQuery struct {
	JID string
	// Minion is one id, which the job must have. Like is a glob, or an id as it is.
	Minion, Like string
}

// A Group is the minions with one outcome: equal results, or state runs in which
// the same states changed or failed for the same reasons. The rest is the first's.
type Group struct {
	Outcome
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

// TakeRoll returns a job's roll. It costs as much as there are minions, however
// large their results are.
func TakeRoll(ctx context.Context, log *ledger.Log, store *projections.Store, q RollQuery) (r Roll, err error) {
	jid := q.JID
	var h head
	var found bool
	err = store.Read(ctx, View, func(rows *projections.Rows) {
		r = Roll{}
		if r.Summary, h, found = summaryOf(rows, jid); found {
			r.Parent, r.Children = parentOf(rows, jid, latest), children(rows, jid, latest, map[string]bool{})
			r.call(q, standingsOf(rows, jid, q.Minion))
		}
	})
	switch {
	case err != nil:
		return Roll{}, err
	case !found:
		return Roll{}, absent(ctx, log, store, jid)
	}
	first, err := log.Event(ctx, h.Seq)
	if first.Lost {
		r.Damage = []string{startLost(h.Seq)}
	}
	if r.Args = argsOf(first); q.Minion+q.Like == "" {
		known := map[string]bool{}
		for _, g := range r.Groups {
			for _, id := range g.Minions {
				known[id] = true
			}
		}
		r.Unknown = h.unknown(first, func(id string) bool { return known[id] })
	}
	return r, cmp.Or(err, q.check(r))
}

// TakeRollAt is [TakeRoll] as it was at a sequence. It costs as much as [ShowAt].
func TakeRollAt(ctx context.Context, log *ledger.Log, store *projections.Store, q RollQuery, seq uint64) (Roll, error) {
	j, err := ShowAt(ctx, log, store, q.JID, seq, Nobody)
	if err != nil {
		return Roll{}, err
	}
	r := Roll{Summary: j.Summary, Args: j.Args, Unknown: j.Unknown, Parent: j.Parent, Children: j.Children, Damage: j.Damage}
	r.call(q, func(yield func(string, standing) bool) {
		for _, id := range slices.Sorted(maps.Keys(j.Minions)) {
			if id >= q.Minion && !yield(id, j.Minions[id].standing) {
				return
			}
		}
	})
	return r, q.check(r)
}

func (q RollQuery) check(r Roll) error {
	if q.Minion != "" && r.Groups == nil {
		return fmt.Errorf("minion %q in job %q: %w", q.Minion, q.JID, ledger.ErrNotFound)
	}
	return nil
}

// standingsOf yields those of a job's minions, from an id on.
func standingsOf(rows *projections.Rows, jid, from string) iter.Seq2[string, standing] {
	return func(yield func(string, standing) bool) {
		prefix := pairKey(standings, jid, "")
		for id := range rows.Ascend(prefix, from) {
			var st standing
			if rows.Get(prefix+id, &st); st.Verdict != "" && !yield(id, st) {
				return
			}
		}
	}
}

// latest is beyond every sequence.
const latest = 1<<64 - 1

// absent says why a job is not in the view.
func absent(ctx context.Context, log *ledger.Log, store *projections.Store, jid string) error {
	by, err := store.RemovedBy(ctx, jid)
	if err != nil || by == 0 {
		return cmp.Or(err, notFound("job", jid))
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

// call groups the standings, which come in order and from q.Minion on.
func (r *Roll) call(q RollQuery, all iter.Seq2[string, standing]) {
	selected, places := idLike(q.Like), map[likeness]int{}
	for id, st := range all {
		if q.Minion != "" && id != q.Minion {
			break
		} else if !selected(id) {
			continue
		}
		g := Group{Outcome: st.outcome(), Minions: []string{id}, Late: st.Late, Unexpected: r.Published && !st.Expected}
		like := likeness{verdict: g.Verdict, reason: states.Anonymize(g.Reason, id), late: g.Late, unexpected: g.Unexpected}
		for i, a := range st.Returns {
			if g.Returns = append(g.Returns, ReturnRef{a.Seq, a.Size}); i > 0 {
				like.alone = id
				continue
			}
			g.Trimmed = a.Trimmed > 0
			like.result, like.trimmed = cmp.Or(st.Shape, a.Digest), g.Trimmed
		}
		if g.States != nil && (r.Slowest == nil || g.States.Duration > r.Slowest.States.Duration) {
			r.Slowest = new(g)
		}
		if i, ok := places[like]; ok {
			r.Groups[i].Minions = append(r.Groups[i].Minions, id)
		} else {
			g.Key = fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%#v", like)))
			places[like], r.Groups = len(r.Groups), append(r.Groups, g)
		}
	}
	slices.SortStableFunc(r.Groups, func(a, b Group) int {
		return cmp.Or(a.Verdict.rank()-b.Verdict.rank(), len(b.Minions)-len(a.Minions))
	})
}
