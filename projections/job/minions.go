package job

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"jobledger/internal/budget"
	"jobledger/internal/encoding/input"
	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/result"
	"jobledger/internal/storage/rows/rowkey"
	"jobledger/ledger"
	"jobledger/projections"
)

// A Run is one minion's state run.
type Run struct {
	JID  string
	Time time.Time // of the return
	Outcome
}

// A Standing is how one minion stands across all jobs.
type Standing struct {
	ID string
	// Seen is when its latest return occurred, or zero if it never answered.
	Seen time.Time
	// LastRun is its latest state run, or nil.
	LastRun *Run
	// Runs are its latest state runs, newest first, with those that it missed: as many
	// as a query asks for, or 48 from [Diagnose].
	Runs []Run
}

// A MinionQuery selects the minions that pass all of its filters.
type MinionQuery struct {
	projections.Page
	// Verdicts selects those whose latest state run has any of them.
	Verdicts []Verdict
	// SilentSince selects those that have not been seen since then, or ever.
	SilentSince time.Time
	// ID is a glob, or an id as it is.
	ID string
	// Runs is how many [Standing.Runs] each minion should come with.
	Runs int
}

// standing returns how a minion stands, and its last state run.
func (r minionRow) standing(rows *projections.Rows, id string) (h Standing, last runRow) {
	h = Standing{ID: id, Seen: r.lastSeen(rows, id)}
	for run, row := range runsOf(rows, id, "") {
		h.LastRun, last = &run, row
		break
	}
	return h, last
}

// runsOf yields a minion's state runs from below a position, newest first.
func runsOf(rows *projections.Rows, minion, below string) iter.Seq2[Run, runRow] {
	return func(yield func(Run, runRow) bool) {
		prefix := runs + rowkey.Part(minion)
		for at := range rows.Descend(prefix, below) {
			row := rowAt[runRow](rows, prefix+at)
			if !yield(Run{JID: at[rowkey.Width:], Time: rowkey.ParseTime(at), Outcome: row.Outcome}, row) {
				return
			}
		}
	}
}

// latestRuns also has those that the minion never answered, at their job's time.
func latestRuns(rows *projections.Rows, minion string, n int) (latest []Run) {
	if n == 0 {
		return nil
	}
	for run := range runsOf(rows, minion, "") {
		latest = append(latest, run)
		if len(latest) == n {
			break
		}
	}
	left := n
	for at := range (Query{Minion: minion, Fun: result.StateFunctions}).search(rows, "") {
		jid := at[rowkey.Width:]
		if part := partOf(rows, jid, minion); part.Verdict == Missing {
			if j, _, _ := summaryOf(rows, jid); result.RunsStates(msgpack.Text(j.Fun)) {
				latest = append(latest, Run{JID: jid, Time: j.Time, Outcome: outcomeIn(rows, jid, minion, part)})
			}
		}
		left--
		if left == 0 {
			break
		}
	}
	slices.SortStableFunc(latest, func(a, b Run) int { return b.Time.Compare(a.Time) })
	return latest[:min(len(latest), n)]
}

// known yields the ids that are part of any job.
func known(rows *projections.Rows, cursor string) iter.Seq2[string, minionRow] {
	return func(yield func(string, minionRow) bool) {
		for id, row := range rowsUnder[minionRow](rows, minions, after(cursor)) {
			if row.Jobs > 0 && !yield(id, row) {
				return
			}
		}
	}
}

// idLike returns the test of a glob, or of an id as it is. An empty one passes all.
func idLike(pattern string) func(string) bool {
	matches := input.Glob(pattern)
	return func(id string) bool { return pattern == "" || matches(id) }
}

func (q MinionQuery) search(rows *projections.Rows, cursor string) iter.Seq2[string, Standing] {
	return func(yield func(string, Standing) bool) {
		selected := idLike(q.ID)
		for id, row := range known(rows, cursor) {
			if row.Real == 0 || !selected(id) || !q.SilentSince.IsZero() && !row.lastSeen(rows, id).Before(q.SilentSince) {
				continue
			}
			h, _ := row.standing(rows, id)
			if len(q.Verdicts) > 0 && (h.LastRun == nil || !slices.Contains(q.Verdicts, h.LastRun.Verdict)) {
				continue
			}
			h.Runs = latestRuns(rows, id, q.Runs)
			if !yield(id, h) {
				return
			}
		}
	}
}

// Minions returns minions in the order of their ids, and the cursor of the
// next page if there is one.
func Minions(ctx context.Context, store *projections.Store, q MinionQuery) ([]Standing, string, error) {
	return projections.List(ctx, store, View, q.Page, q.search)
}

// A Failure is a state that failed, or with no State a run that failed whole.
// In Message, the minion's own id reads "<minion>".
type Failure struct {
	State, Function, Name, Message string
}

// A Cause is a failure, and the minions whose latest state run has it.
type Cause struct {
	State, Function, Message string
	Minions                  []string
	// Since is the earliest [Regression.FirstFailed] of that state among them.
	Since time.Time
}

// Causes groups the selected minions by what failed in their latest state run,
// the widest cause first. A state that failed only because another did is no
// cause. The query's page is ignored.
func Causes(ctx context.Context, store *projections.Store, q MinionQuery) (causes []Cause, err error) {
	q.Verdicts = []Verdict{Failed}
	err = store.Read(ctx, View, func(rows *projections.Rows) {
		causes = nil
		places := map[result.Cause]int{}
		for id, h := range q.search(rows, "") {
			last := rowAt[runRow](rows, runs+rowkey.Part(id)+position(h.LastRun.Time, h.LastRun.JID))
			for _, f := range result.Culprits(last.Failures) {
				i, ok := places[f.Cause]
				if !ok {
					i, places[f.Cause] = len(causes), len(causes)
					causes = append(causes, Cause{State: f.State, Function: f.Function, Message: f.Message})
				}
				c := &causes[i]
				if len(c.Minions) == 0 || c.Minions[len(c.Minions)-1] != id {
					c.Minions = append(c.Minions, id)
				}
				// Few can have begun earlier than another, and one look tells which.
				if c.Since.IsZero() || failedBefore(rows, id, f, c.Since) {
					if first := trace(rows, id, []result.Failure{f})[0].FirstFailed.Time; c.Since.IsZero() || first.Before(c.Since) {
						c.Since = first
					}
				}
			}
		}
	})
	slices.SortStableFunc(causes, func(a, b Cause) int { return cmp.Compare(len(b.Minions), len(a.Minions)) })
	return causes, err
}

// MinionIDs returns the sorted ids of all that were expected or have returned,
// masters included, and the cursor of the next page if there is one.
func MinionIDs(ctx context.Context, store *projections.Store, page projections.Page) ([]string, string, error) {
	return projections.List(ctx, store, View, page, func(rows *projections.Rows, cursor string) iter.Seq2[string, string] {
		return func(yield func(string, string) bool) {
			for id := range known(rows, cursor) {
				if !yield(id, id) {
					return
				}
			}
		}
	})
}

// Latest returns each minion's latest return of a function, in the order of
// their ids, and the cursor of the next page if there is one.
func Latest(ctx context.Context, log *ledger.Log, store *projections.Store, fun string, page projections.Page) ([]ledger.Event, string, error) {
	found, next, err := projections.List(ctx, store, View, page, func(rows *projections.Rows, cursor string) iter.Seq2[string, uint64] {
		return func(yield func(string, uint64) bool) {
			for id := range known(rows, cursor) {
				for key := range rows.Descend(latestPrefix(fun, id), "") {
					if !yield(id, rowkey.ParseSeq(key[rowkey.Width:])) {
						return
					}
					break
				}
			}
		}
	})
	if err != nil {
		return nil, "", err
	}
	var events []ledger.Event
	for _, seq := range found {
		switch e, err := log.Event(ctx, seq); {
		case err != nil:
			return nil, "", err
		case e.Lost:
			return nil, "", fmt.Errorf("%w: event %d, a latest return of %s, is lost: see ledger status", ledger.ErrDamaged, seq, fun)
		case e.RemovedBy == 0:
			if err := budget.Keep(ctx, len(e.Data)); err != nil {
				return nil, "", err
			}
			events = append(events, e)
		}
	}
	return events, next, nil
}
