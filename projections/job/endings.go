package job

import (
	"context"

	"jobledger/ledger"
	"jobledger/projections"
)

// An Ending is a job that has ended badly.
type Ending struct {
	Summary
	// Seq is that of its publish, or else of its first return.
	Seq uint64
	// Failed and Missing are in the order of their ids.
	Failed, Missing []Setback
}

// A Setback says why a minion failed or is missing. Seq is that of its return, if it has one.
type Setback struct {
	Minion, Reason string
	Seq            uint64
}

// BadEndings returns those of some jobs that are failed or incomplete. It leaves
// out lookups, and the jobs that are known only from an import.
func BadEndings(ctx context.Context, store *projections.Store, jids []string) (all []Ending, err error) {
	err = store.Read(ctx, View, func(rows *projections.Rows) {
		all = nil
		for _, jid := range jids {
			n := rowAt[jobRow](rows, jobRows+jid)
			if status := n.Counts.status(); status != StatusFailed && status != StatusIncomplete || !n.Known || n.Lookup || n.Arrived.IsZero() {
				continue
			}
			summary, h, _ := summaryOf(rows, jid)
			e := Ending{Summary: summary, Seq: h.Seq}
			for minion, part := range partsOf(rows, jid, "") {
				switch part.Verdict {
				case Failed:
					e.Failed = append(e.Failed, Setback{minion, part.Reason, part.Returns[0].Seq})
				case Missing:
					e.Missing = append(e.Missing, Setback{Minion: minion, Reason: part.Reason})
				}
			}
			all = append(all, e)
		}
	})
	return all, err
}

// Answered returns, by their sequences, the job of each of some returns that stands: that is no repeat and no conflict.
func Answered(ctx context.Context, store *projections.Store, returns []ledger.Event) (jobs map[uint64]Summary, err error) {
	err = store.Read(ctx, View, func(rows *projections.Rows) {
		jobs = map[uint64]Summary{}
		for _, e := range returns {
			if part := partOf(rows, e.JID, e.Minion); part.Returns != nil && part.Returns[0].Seq == e.Seq {
				jobs[e.Seq], _, _ = summaryOf(rows, e.JID)
			}
		}
	})
	return jobs, err
}

// ReturnSeq returns the sequence of the return that stands for a minion in a job, or 0.
func ReturnSeq(ctx context.Context, store *projections.Store, jid, minion string) (seq uint64, err error) {
	err = store.Read(ctx, View, func(rows *projections.Rows) {
		if part := partOf(rows, jid, minion); part.Returns != nil {
			seq = part.Returns[0].Seq
		}
	})
	return seq, err
}
