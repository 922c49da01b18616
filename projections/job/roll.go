package job

import (
	"cmp"
	"context"
	"fmt"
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
}

// A Group is the minions with one outcome: equal results, or state runs in which
// the same states changed or failed for the same reasons. The rest is the first's.
type Group struct {
	Outcome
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

// TakeRoll returns a job's roll, of one minion if that is named. It costs as much
// as there are minions, however large their results are.
func TakeRoll(ctx context.Context, log *ledger.Log, store *projections.Store, jid, minion string) (r Roll, err error) {
	var h head
	var found bool
	err = store.Read(ctx, View, func(rows *projections.Rows) {
		r = Roll{}
		if r.Summary, h, found = summaryOf(rows, jid); found {
			r.Parent, r.Children = parentOf(rows, jid, latest), children(rows, jid, latest, map[string]bool{})
			r.call(rows, minion)
		}
	})
	switch {
	case err != nil:
		return Roll{}, err
	case !found:
		return Roll{}, absent(ctx, log, store, jid)
	case minion != "" && r.Groups == nil:
		return Roll{}, fmt.Errorf("minion %q in job %q: %w", minion, jid, ledger.ErrNotFound)
	}
	first, err := log.Event(ctx, h.Seq)
	if r.Args = argsOf(first); minion == "" {
		known := map[string]bool{}
		for _, g := range r.Groups {
			for _, id := range g.Minions {
				known[id] = true
			}
		}
		r.Unknown = h.unknown(first, func(id string) bool { return known[id] })
	}
	return r, err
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

var worstFirst = []Verdict{Failed, Missing, Drifted, Pending, Changed, OK}

func (r *Roll) call(rows *projections.Rows, only string) {
	prefix, places := pairKey(standings, r.JID, ""), map[likeness]int{}
	for id := range rows.Ascend(prefix, only) {
		var st standing
		if only != "" && id != only {
			break
		} else if rows.Get(prefix+id, &st); st.Verdict == "" {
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
			places[like], r.Groups = len(r.Groups), append(r.Groups, g)
		}
	}
	slices.SortStableFunc(r.Groups, func(a, b Group) int {
		return cmp.Or(slices.Index(worstFirst, a.Verdict)-slices.Index(worstFirst, b.Verdict), len(b.Minions)-len(a.Minions))
	})
}
