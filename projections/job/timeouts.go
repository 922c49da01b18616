package job

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"jobledger/internal/result"
	"jobledger/internal/storage/rows/rowcodec"
	"jobledger/ledger"
	"jobledger/projections"
	"jobledger/subjects"
)

// moment is an event's two times.
type moment struct{ Recorded, Occurred time.Time }

func (m moment) orLater(other moment) moment {
	return moment{latestOf(m.Recorded, other.Recorded), latestOf(m.Occurred, other.Occurred)}
}

func latestOf(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

func earliestOf(times ...time.Time) time.Time { return slices.MinFunc(times, time.Time.Compare) }

// open is a job with pending minions.
type open struct {
	Last moment
	// Patience is set on a probe: how long its answers may take.
	Patience time.Duration
	// Sliced is true of a batch whose minions are probed under other JIDs.
	Sliced bool
}

func (o *open) Fields(c *rowcodec.Coder) {
	rowcodec.Time(c, &o.Last.Recorded)
	rowcodec.Time(c, &o.Last.Occurred)
	rowcodec.Int(c, &o.Patience)
	rowcodec.Flags(c, &o.Sliced)
}

// A probe waits as long as Salt does, by default ten seconds, and a little more.
const (
	probeTimeout = 10 * time.Second
	probeGrace   = 5 * time.Second
)

// trackOpen keeps the jobs that are waited for.
func trackOpen(rows *projections.Rows, s *step) {
	now := moment{s.heard, s.at}
	var o open
	switch wasOpen := rows.Get(opens+s.JID, &o); {
	case s.after.Counts.of(Pending) == 0 && wasOpen:
		rows.Delete(opens + s.JID)
	case s.after.Counts.of(Pending) > 0 && s.after.Known && s.Kind != subjects.Missing:
		o.Last, o.Sliced = o.Last.orLater(now), o.Sliced || s.Payload().Batch.Slice != ""
		if s.head != nil && s.head.Probes != "" {
			o.Patience = cmp.Or(s.head.Timeout, probeTimeout) + probeGrace
		}
		rows.Put(opens+s.JID, &o)
	}
}

// A Timeouts declares minions missing. Deadlines need a clock and a fold has
// none, so it appends each as an event. Any number may run on one log: they
// write equal records, which count once.
type Timeouts struct {
	Log   *ledger.Log
	Store *projections.Store
	// Silence is how long a minion may neither return nor show the job running.
	Silence time.Duration
	// ProbeRetries is how many probes in a row a minion may leave unanswered.
	// The next makes it missing. If it is negative, only silence does.
	ProbeRetries int
}

// A timeout is a reason to give up on a minion, and when it came about.
type timeout struct {
	reason string
	at     time.Time
	// excused marks a probe whose answer may have been lost in an outage.
	excused bool
}

// Sweep closes what is overdue at now. Nobody is blamed for the time before
// since, which is when the caller last became able to record returns.
func (t Timeouts) Sweep(ctx context.Context, since, now time.Time) error {
	_, err := t.close(ctx, func(rows *projections.Rows) (records []ledger.Record) {
		probes := findProbes(rows)
		for jid, o := range rowsUnder[open](rows, opens, "") {
			limit, reason := t.Silence, fmt.Sprint("silent for ", t.Silence)
			if o.Patience > 0 && o.Patience < limit {
				limit, reason = o.Patience, "did not answer the probe"
			}
			quiet := latestOf(o.Last.Recorded, since, lastProgress(rows, jid, now))
			if now.Sub(quiet) < limit && !o.Sliced && !hasRows(rows, pairKey(silences, jid, "")) {
				continue
			}
			records = append(records, missingRecords(rows, jid, func(w waiter) (timeout, bool) {
				if t.ProbeRetries >= 0 && w.Unanswered > t.ProbeRetries {
					return timeout{"did not answer Salt's probe for the job", now, false}, true
				}
				overdue := now.Sub(latestOf(quiet, w.Running.Recorded)) >= limit && (w.Unanswered > 0 || !probes.ask(rows, jid, w))
				return timeout{reason, now, o.Patience > 0 && o.Last.Recorded.Before(since)}, overdue
			})...)
		}
		return records
	})
	return err
}

// CloseOld closes those of the given jobs that, by the times at which their
// events occurred, fell silent long enough before now. It is for history that
// has just been imported, and returns how many minions it declared missing.
func (t Timeouts) CloseOld(ctx context.Context, jids []string, now time.Time) (int, error) {
	return t.close(ctx, func(rows *projections.Rows) (records []ledger.Record) {
		for _, jid := range jids {
			var o open
			if rows.Get(opens+jid, &o) {
				records = append(records, missingRecords(rows, jid, func(w waiter) (timeout, bool) {
					deadline := latestOf(o.Last.Occurred, w.Running.Occurred).Add(t.Silence).UTC()
					return timeout{"no return in the imported history", deadline, false}, !deadline.After(now)
				})...)
			}
		}
		return records
	})
}

func (t Timeouts) close(ctx context.Context, find func(*projections.Rows) []ledger.Record) (minions int, err error) {
	var records []ledger.Record
	if err := t.Store.Read(ctx, View, func(rows *projections.Rows) { records = find(rows) }); err != nil {
		return 0, err
	}
	for _, r := range records {
		if _, err := t.Log.Append(ctx, r); err != nil {
			return minions, err
		}
		minions += len(r.Payload().Minions())
	}
	return minions, nil
}

// missingRecords returns a record for each timeout that test finds among a job's pending minions.
func missingRecords(rows *projections.Rows, jid string, test func(waiter) (timeout, bool)) (records []ledger.Record) {
	groups := map[timeout][]string{}
	for _, w := range waitersOf(rows, jid) {
		if l, ok := test(w); ok {
			groups[l] = append(groups[l], w.minion)
		}
	}
	for _, l := range slices.SortedFunc(maps.Keys(groups), func(a, b timeout) int { return a.at.Compare(b.at) }) {
		data := result.MissingData(rowAt[head](rows, heads+jid).Fun, groups[l], l.reason, l.excused)
		records = append(records, ledger.Record{Kind: subjects.Missing, JID: jid, Occurred: l.at, Data: data})
	}
	return records
}
