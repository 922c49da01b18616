package job

import (
	"context"
	"slices"
	"time"

	"jobledger/internal/encoding/input"
	"jobledger/internal/encoding/msgpack"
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
}

// Expired returns up to limit jobs that rules[i] no longer keeps at now. The
// first rule that matches a function decides for it, and a job of several goes
// by the one that is kept longest. A running job is always kept.
func Expired(ctx context.Context, store *projections.Store, rules []RetentionRule, i int, now time.Time, limit int) (jids []string, err error) {
	if rules[i].Keep == 0 {
		return nil, nil
	}
	matchers := make([]func(string) bool, len(rules))
	for n, rule := range rules {
		matchers[n] = input.Glob(rule.Fun)
	}
	decides := func(funs []string) (ours bool) {
		for _, fun := range funs {
			n := slices.IndexFunc(matchers, func(matches func(string) bool) bool { return matches(fun) })
			if n < 0 || rules[n].Keep == 0 || rules[n].Keep > rules[i].Keep {
				return false
			}
			ours = ours || n == i
		}
		return ours
	}
	q := Query{Fun: rules[i].Fun, Until: now.Add(-rules[i].Keep), Lookups: true}
	if q.Fun == "*" {
		q.Fun = ""
	}
	err = store.Read(ctx, View, func(rows *projections.Rows) {
		jids = nil
		for at := range q.search(rows, "") {
			jid := at[rowkey.Width:]
			h, n := rowAt[head](rows, heads+jid), rowAt[jobRow](rows, jobRows+jid)
			// A JID that Salt uses again and again must stay open.
			if n.quietSince(now).Before(q.Until) && n.Counts.of(Pending) == 0 && jid != result.NoCacheJID && decides(h.functions()) {
				jids = append(jids, jid)
				if len(jids) == limit {
					return
				}
			}
		}
	})
	return jids, err
}

func (h head) functions() (funs []string) {
	for fun := range msgpack.Items(h.Fun) {
		funs = append(funs, msgpack.Text(fun))
	}
	if funs == nil {
		return []string{msgpack.Text(h.Fun)}
	}
	return funs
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
