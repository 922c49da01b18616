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
	"jobledger/internal/storage/rows/rowindex"
	"jobledger/internal/storage/rows/rowkey"
	"jobledger/ledger"
	"jobledger/projections"
)

// A Run is one minion's part in a job, and mostly a state run.
type Run struct {
	JID  string
	Time time.Time // of the return, or else of the job
	Outcome
	// OfStates is true if it ran states or tried to. The states view knows what became of those.
	OfStates bool
}

// An Activity is what a minion has lately done. [jobledger/projections/states] knows how its states stand.
type Activity struct {
	ID string
	// Seen is when its latest return occurred. If it never answered, that is zero, and Asked is the time of its first job.
	Seen, Asked time.Time
	// Unheard is the time from which its silence counts. A host that only Ansible knows has one only while it is Missed.
	Unheard time.Time
	// Retired is when it was, or zero.
	Retired time.Time
	// LastRun is its latest state run, and Missed the latest job that it has left
	// unanswered since it was seen by the same tool. Each may be nil.
	LastRun, Missed *Run
	// Runs are its latest state runs, newest first, with those that it missed: as many
	// as a query asks for, or 48 from [ActivityOf].
	Runs []Run
}

// A MinionQuery selects the minions that pass all of its filters.
type MinionQuery struct {
	projections.Page
	// SilentSince selects those that have not been seen since then, or ever.
	SilentSince time.Time
	// ID is a glob, or an id as it is.
	ID string
	// Retired selects the retired minions, in place of the others.
	Retired bool
	// Only and then Keep are further tests, unless they are nil. The first is far cheaper.
	// The second is given each minion without its Runs.
	Only func(id string) bool
	Keep func(Activity) bool
	// Runs is how many [Activity.Runs] each minion should come with.
	Runs int
}

func (r minionRow) activity(rows *projections.Rows, id string) Activity {
	a := Activity{ID: id, Seen: r.lastSeen(rows, id), Retired: r.Retired}
	if a.Seen.IsZero() {
		for at := range rows.Ascend(term{byMinion, id}.prefix(), "") {
			a.Asked = rowkey.ParseTime(at)
			break
		}
	}
	for run := range runsOf(rows, id) {
		a.LastRun = &run
		break
	}
	a.Missed, a.Unheard = r.missed(rows, id, a.Seen), cmp.Or(a.Seen, a.Asked)
	if r.agentless() {
		a.Unheard = time.Time{}
		if a.Missed != nil {
			a.Unheard = unreachableSince(rows, id, a.Seen, a.Missed.Time)
		}
	}
	return a
}

// runAt returns a minion's part in the job at a position.
func runAt(rows *projections.Rows, at, minion string) (partRow, *Run) {
	jid := at[rowkey.Width:]
	part := partOf(rows, jid, minion)
	return part, &Run{jid, cmp.Or(part.Time, rowkey.ParseTime(at)).UTC(), outcomeIn(rows, jid, minion, part), part.Tried}
}

// runsOf yields a minion's state runs, newest first.
func runsOf(rows *projections.Rows, minion string) iter.Seq[Run] {
	return func(yield func(Run) bool) {
		for at := range rows.Descend(runs+rowkey.Part(minion), "") {
			if _, run := runAt(rows, at, minion); !yield(*run) {
				return
			}
		}
	}
}

// latestRuns also has those that the minion never answered, at their job's time.
func (r minionRow) latestRuns(rows *projections.Rows, minion string, n int) (latest []Run) {
	for run := range runsOf(rows, minion) {
		latest = append(latest, run)
		if len(latest) == n {
			break
		}
	}
	funs := []string{result.StateFunctions}
	if r.Ansible > 0 {
		funs = append(funs, result.PlaybookFunction)
	}
	for _, fun := range funs {
		left := n
		for at := range (Query{Minion: minion, Fun: fun, Statuses: []Status{StatusIncomplete}, exact: true}).search(rows, "") {
			j, _, _ := summaryOf(rows, at[rowkey.Width:])
			if part, run := runAt(rows, at, minion); result.RunsStates(msgpack.Text(j.Fun)) && !part.Tried {
				latest = append(latest, Run{JID: j.JID, Time: j.Time, Outcome: run.Outcome})
			}
			left--
			if left == 0 {
				break
			}
		}
	}
	slices.SortStableFunc(latest, func(a, b Run) int { return b.Time.Compare(a.Time) })
	return latest[:min(len(latest), n)]
}

// known yields the ids that are part of any job.
func known(rows *projections.Rows, cursor string) iter.Seq2[string, minionRow] {
	return func(yield func(string, minionRow) bool) {
		for id, row := range rowsUnder[minionRow](rows, minions, rowindex.After(cursor)) {
			if row.Jobs > 0 && rows.Sees(id) && (row.Real > 0 || rows.Only() == nil) && !yield(id, row) {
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

func (q MinionQuery) search(rows *projections.Rows, cursor string) iter.Seq2[string, Activity] {
	return func(yield func(string, Activity) bool) {
		selected, table := idLike(q.ID), minions
		if q.Retired {
			table = retirees
		}
		wanted := func(id string) bool { return rows.Sees(id) && selected(id) && (q.Only == nil || q.Only(id)) }
		for id, a := range projections.Across(rows, rows.Candidates(table, rowindex.After(cursor), wanted), q.reader) {
			if q.Keep != nil && !q.Keep(a) {
				continue
			} else if q.Runs > 0 {
				a.Runs = rowAt[minionRow](rows, minions+id).latestRuns(rows, id, q.Runs)
			}
			if !yield(id, a) {
				return
			}
		}
	}
}

func (q MinionQuery) reader(rows *projections.Rows) projections.Reader[Activity] {
	return func(id string) (a Activity, _ bool) {
		row := rowAt[minionRow](rows, minions+id)
		if row.Real == 0 || row.Retired.IsZero() == q.Retired {
			return a, false
		}
		a = row.activity(rows, id)
		return a, q.SilentSince.IsZero() || a.Seen.Before(q.SilentSince)
	}
}

// Minions returns minions in the order of their ids, and the cursor of the
// next page if there is one.
func Minions(ctx context.Context, store *projections.Store, q MinionQuery) ([]Activity, string, error) {
	return projections.List(ctx, store, View, q.Page, q.search)
}

const shownRuns = 48

// ActivityOf fails with [ledger.ErrNotFound] if no job ever named the minion.
func ActivityOf(ctx context.Context, store *projections.Store, minion string) (a Activity, err error) {
	var row minionRow
	err = store.Read(ctx, View, func(rows *projections.Rows) {
		row = rowAt[minionRow](rows, minions+minion)
		if !(presence{Real: row.Real > 0}).seenBy(rows.Only(), minion) {
			row = minionRow{}
		}
		a = row.activity(rows, minion)
		a.Runs = row.latestRuns(rows, minion, shownRuns)
	})
	if err == nil && row.Jobs == 0 {
		err = notFound("minion", minion)
	}
	return a, err
}

// CheckMinions fails with [ledger.ErrNotFound] unless some job has named each of them.
func CheckMinions(ctx context.Context, store *projections.Store, ids []string) error {
	var unknown int
	err := store.Read(ctx, View, func(rows *projections.Rows) {
		unknown = slices.IndexFunc(ids, func(id string) bool { return rowAt[minionRow](rows, minions+id).Jobs == 0 })
	})
	if err == nil && unknown >= 0 {
		err = notFound("minion", ids[unknown])
	}
	return err
}

// MinionIDs returns the sorted ids of all that were expected or have returned,
// masters included and Ansible's own hosts not, and the cursor of the next page if there is one.
func MinionIDs(ctx context.Context, store *projections.Store, page projections.Page) ([]string, string, error) {
	return projections.List(ctx, store, View, page, func(rows *projections.Rows, cursor string) iter.Seq2[string, string] {
		return func(yield func(string, string) bool) {
			for id, row := range known(rows, cursor) {
				if !row.agentless() && !yield(id, id) {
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
