package job

import (
	"context"
	"iter"
	"slices"
	"time"

	"jobledger/internal/encoding/input"
	"jobledger/internal/result"
	"jobledger/internal/storage/rows/rowkey"
	"jobledger/projections"
)

// A RetentionRule says how long jobs are kept after their last event.
type RetentionRule struct {
	// Fun is a glob. "*" also covers the jobs whose function is not known.
	Fun string
	// Keep is 0 for ever.
	Keep time.Duration
	// Unchanged narrows the rule to the jobs that only ran states, and were ok on all their minions.
	// Its caller may spare some of those, so the other rules cover them too, as if this one were not there.
	Unchanged bool
}

// Expired returns a page of the jobs that rules[i] no longer keeps at now, and the cursor of the next if there
// is one. The first rule that matches a function decides for it, and a job of several goes
// by the one that is kept longest. A running job is always kept. A page with a limit ends early once
// its jobs have some 30,000 minions together.
func Expired(ctx context.Context, store *projections.Store, rules []RetentionRule, i int, now time.Time, page projections.Page) ([]string, string, error) {
	if rules[i].Keep == 0 {
		return nil, "", nil
	}
	matchers := make([]func(string) bool, len(rules))
	for n, rule := range rules {
		matchers[n] = input.Glob(rule.Fun)
	}
	decides := func(funs []string, n counts) (ours bool) {
		unchanged := rules[i].Unchanged && n.allOK() && !slices.ContainsFunc(funs, func(fun string) bool { return !result.RunsStates(fun) })
		for _, fun := range funs {
			first := 0
			for first < len(rules) && (!matchers[first](fun) || rules[first].Unchanged && !unchanged) {
				first++
			}
			if first == len(rules) || rules[first].Keep == 0 || rules[first].Keep > rules[i].Keep {
				return false
			}
			ours = ours || first == i
		}
		return ours
	}
	q := Query{Fun: rules[i].Fun, Until: now.Add(-rules[i].Keep), Lookups: true}
	if q.Fun == "*" {
		q.Fun = ""
	}
	if rules[i].Unchanged {
		q.Statuses = []Status{allOK}
	}
	found, next, err := projections.List(ctx, store, View, page, func(rows *projections.Rows, cursor string) iter.Seq2[string, expiredJob] {
		return func(yield func(string, expiredJob) bool) {
			for at := range q.search(rows, cursor) {
				jid := at[rowkey.Width:]
				h, n := rowAt[head](rows, heads+jid), rowAt[jobRow](rows, jobRows+jid)
				// A JID that Salt uses again and again must stay open.
				if n.quietSince(now).Before(q.Until) && n.Counts.of(Pending) == 0 && jid != result.NoCacheJID && decides(result.Functions(h.Fun), n.Counts) && !yield(at, expiredJob{jid, n.Counts}) {
					return
				}
			}
		}
	})
	var jids []string
	for _, j := range found {
		jids = append(jids, j.jid)
	}
	return jids, next, err
}

type expiredJob struct {
	jid    string
	counts counts
}

// Size goes by the rows that its removal deletes. The fold holds those in memory, and all reads wait for it.
func (j expiredJob) Size() (bytes int) {
	const eachMinion = 256
	for _, minions := range j.counts {
		bytes += minions * eachMinion
	}
	return bytes
}

// allOK is in the index beside the statuses, so that retention need not pass by years of changes.
const allOK Status = "all ok"

func (n *counts) allOK() bool {
	var only counts
	only.add(OK, n.of(OK))
	return n.of(OK) > 0 && *n == only
}

// Oldest returns the time of the oldest job, or zero if there is none.
func Oldest(ctx context.Context, store *projections.Store) (oldest time.Time, err error) {
	err = store.Read(ctx, View, func(rows *projections.Rows) {
		for at := range rows.Ascend(anyJob.prefix(), "") {
			oldest = rowkey.ParseTime(at)
			break
		}
	})
	return oldest, err
}
