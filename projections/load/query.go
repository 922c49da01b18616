package load

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"jobledger/internal/result"
	"jobledger/internal/storage/rows/rowkey"
	"jobledger/ledger"
	"jobledger/projections"
	"jobledger/subjects"
)

// A Load is what a job asked.
type Load struct {
	// Data is the publish. A job without one has its first return instead.
	Data ledger.Value
	// Minions are the expected minions, sorted.
	Minions []string
}

// A Summary is the part of a load that lists show.
type Summary struct {
	JID string
	// Outline has the load's fun, arg, tgt, tgt_type, user and metadata. It is
	// absent if the job has no load.
	Outline ledger.Value
	// End is the time of the latest return, or zero.
	End time.Time
}

func notFound(jid string) error { return fmt.Errorf("job %q: %w", jid, ledger.ErrNotFound) }

// Get returns the load of one job. It fails with [ledger.ErrNotFound] only if
// the log is known to have none.
func Get(ctx context.Context, log *ledger.Log, store *projections.Store, jid string) (Load, error) {
	var s source
	var minions []string
	err := store.Read(ctx, View, func(rows *projections.Rows) {
		s, minions = source{}, nil
		rows.Get(sources+jid, &s)
		prefix := expected + rowkey.Part(jid)
		for seq := range rows.Ascend(prefix, "") {
			var more []string
			rows.Get(prefix+seq, &more)
			minions = append(minions, more...)
		}
	})
	if err != nil {
		return Load{}, err
	}
	if s.Seq == 0 {
		return Load{}, notFound(jid)
	}
	e, err := log.Event(ctx, s.Seq)
	if err != nil {
		return Load{}, err
	}
	if e.RemovedBy != 0 {
		return Load{}, notFound(jid)
	} else if e.JID != jid || e.Unreadable != "" {
		return Load{}, fmt.Errorf("%w: event %d, the load of job %q, is lost: see ledger status", ledger.ErrDamaged, s.Seq, jid)
	}
	slices.Sort(minions)
	return Load{Data: e.Payload().AsLoad(e.JID, e.Minion), Minions: slices.Compact(minions)}, nil
}

// Summarize returns the summary of one job, or [ledger.ErrNotFound].
func Summarize(ctx context.Context, store *projections.Store, jid string) (s Summary, err error) {
	var found bool
	err = store.Read(ctx, View, func(rows *projections.Rows) {
		s, found = summarize(rows, jid, time.Time{})
		found = found || !s.End.IsZero()
	})
	if err == nil && !found {
		err = notFound(jid)
	}
	return s, err
}

func summarize(rows *projections.Rows, jid string, since time.Time) (Summary, bool) {
	var a activity
	rows.Get(activities+jid, &a)
	s := Summary{JID: jid, End: a.End.UTC()}
	found := !a.Last.Before(since) && rows.Get(outlines+jid, &s.Outline)
	return s, found
}

// A Query selects summaries.
type Query struct {
	projections.Page
	// ActiveSince leaves out the jobs whose last event occurred before it.
	ActiveSince time.Time
	// ExceptFun leaves out the jobs of one function.
	ExceptFun string
}

// List returns summaries in descending order of JID, which is Salt's idea of
// newest first, and the cursor of the next page if there is one.
func List(ctx context.Context, store *projections.Store, q Query) ([]Summary, string, error) {
	return projections.List(ctx, store, View, q.Page, func(rows *projections.Rows, before string) iter.Seq2[string, Summary] {
		return func(yield func(string, Summary) bool) {
			for jid := range candidates(rows, q.ActiveSince, before) {
				s, ok := summarize(rows, jid, q.ActiveSince)
				if ok && (q.ExceptFun == "" || result.Decode(subjects.Publish, s.Outline).Function() != q.ExceptFun) && !yield(jid, s) {
					return
				}
			}
		}
	})
}

// candidates yields JIDs below before, descending. The greatest are nearly always
// the active ones. Once many are not, it turns to the index, so it never costs
// more than the jobs since the time, however long the history is.
func candidates(rows *projections.Rows, since time.Time, before string) iter.Seq[string] {
	return func(yield func(string) bool) {
		idle := 0
		for jid := range rows.Descend(activities, before) {
			var a activity
			rows.Get(activities+jid, &a)
			if !a.Last.Before(since) {
				if !yield(jid) {
					return
				}
				continue
			}
			idle++
			if idle == maxIdle {
				activeSince(rows, since, jid)(yield)
				return
			}
		}
	}
}

const maxIdle = 100

func activeSince(rows *projections.Rows, since time.Time, before string) iter.Seq[string] {
	var jids []string
	for key := range rows.Ascend(byActivity, rowkey.Time(since.Truncate(time.Minute))) {
		if jid := key[rowkey.Width:]; jid < before {
			jids = append(jids, jid)
		}
	}
	slices.Sort(jids)
	slices.Reverse(jids)
	return slices.Values(jids)
}
