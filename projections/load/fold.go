// Package load is the view of what was asked: each job's load and expected
// minions, as Salt's job cache gives them back.
package load

import (
	"cmp"
	"slices"
	"time"

	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/result"
	"jobledger/internal/storage/rows/rowcodec"
	"jobledger/internal/storage/rows/rowkey"
	"jobledger/ledger"
	"jobledger/projections"
	"jobledger/subjects"
)

// View is the load view, for [projections.Open]. Salt's job cache reads from it, so
// its rows keep their layout: the older version then answers throughout an upgrade.
var View = projections.View{Name: "load", Version: 6, Compatible: 4, Fold: fold}

// The tables of the view.
const (
	sources    = "s" // jid → source
	outlines   = "o" // jid → the fields of the load that lists show
	expected   = "m" // jid, seq → minion ids
	activities = "a" // jid → activity
	byActivity = "t" // the minute of the last activity, jid
)

// source says which event holds a job's load. The view keeps no copy of it: a
// return that stands in for a publish can be very large.
type source struct {
	Seq       uint64
	Published bool
	Announced bool
	Call      result.Digest
	Target    result.Digest
	User      string
}

type activity struct {
	Last time.Time // any event
	End  time.Time // returns
}

func (a *activity) Fields(c *rowcodec.Coder) {
	rowcodec.Time(c, &a.Last)
	rowcodec.Time(c, &a.End)
}

func activityKey(last time.Time, jid string) string {
	return byActivity + rowkey.Time(last.Truncate(time.Minute)) + jid
}

func fold(rows *projections.Rows, e ledger.Event) {
	e = rows.Dated(e)
	p := e.Payload()
	if p.Ansible != nil { // Salt's job cache has only Salt's jobs
		return
	}
	switch e.Kind {
	case subjects.Publish:
		publish(rows, e)
		expect(rows, e, p.Minions())
	case subjects.Expect:
		expect(rows, e, p.Minions())
	case subjects.Return:
		if rows.Get(sources+e.JID, nil) {
			break
		} else if facts, _ := p.Cached(); !facts.NoLoad {
			adopt(rows, e, source{})
			if p.TargetsItself {
				expect(rows, e, []string{e.Minion})
			}
		}
	case subjects.Erase, subjects.Expire:
		for _, jid := range p.Removal().JIDs {
			remove(rows, jid)
		}
		return
	default:
		return
	}
	touch(rows, e)
}

func remove(rows *projections.Rows, jid string) {
	var a activity
	if !rows.Get(activities+jid, &a) {
		return
	}
	prefix := expected + rowkey.Part(jid)
	for _, seq := range slices.Collect(rows.Ascend(prefix, "")) {
		rows.Delete(prefix + seq)
	}
	for _, key := range []string{sources + jid, outlines + jid, activities + jid, activityKey(a.Last, jid)} {
		rows.Delete(key)
	}
}

// publish adopts the first publish. The load then takes the place of its own
// announcement and, as in Salt's own cache, the next slice of a batch that of
// the last. A different call on the same JID never does.
func publish(rows *projections.Rows, e ledger.Event) {
	var old source
	rows.Get(sources+e.JID, &old)
	p := e.Payload()
	s := source{Published: true, Announced: p.Announced, Call: p.CallDigest(), Target: msgpack.Digest(p.Target), User: p.User}
	fuller, nextSlice := old.Announced && !s.Announced, s.Announced == old.Announced && s.Target != old.Target
	if !old.Published || s.Call == old.Call && s.User == old.User && (fuller || nextSlice) {
		adopt(rows, e, s)
	}
}

func adopt(rows *projections.Rows, e ledger.Event, s source) {
	s.Seq = e.Seq
	rows.Put(sources+e.JID, s)
	rows.Put(outlines+e.JID, e.Payload().AsOutline())
}

func expect(rows *projections.Rows, e ledger.Event, minions []string) {
	if len(minions) > 0 {
		rows.Put(expected+rowkey.Part(e.JID)+rowkey.Seq(e.Seq), minions)
	}
}

func touch(rows *projections.Rows, e ledger.Event) {
	var a activity
	known := rows.Get(activities+e.JID, &a)
	at := projections.TimeOf(e)
	if !known || at.After(a.Last) {
		if from, to := activityKey(a.Last, e.JID), activityKey(at, e.JID); !known || from != to {
			if known {
				rows.Delete(from)
			}
			rows.Put(to, nil)
		}
		a.Last = at
	}
	if end := endOf(e); end.After(a.End) {
		a.End = end
	}
	rows.Put(activities+e.JID, &a)
}

// endOf returns the end time that an event gives its job, or zero.
func endOf(e ledger.Event) time.Time {
	p := e.Payload()
	if facts, ok := p.Cached(); ok || e.Kind != subjects.Return {
		return facts.EndTime()
	}
	e.Occurred = cmp.Or(p.Stamp(), e.Occurred)
	return projections.TimeOf(e)
}
