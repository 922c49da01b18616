package job

import (
	"context"
	"slices"
	"time"

	"jobledger/projections"
)

// An Overdue is a job whose Minions will soon be declared missing, unless a probe finds it running.
// The ledger cannot reach them, so their master asks for this list and sends the probes.
type Overdue struct {
	JID     string
	Minions []string
}

// lead is how long before their silence runs out minions are overdue.
func (t Timeouts) lead() time.Duration { return min(t.Silence/2, time.Minute) }

// PollInterval is how often a master must ask for [Timeouts.Overdue], so that its probes are in time.
func (t Timeouts) PollInterval() time.Duration { return t.lead() / 4 }

// HeartbeatInterval is how often a master must say that a job runs in one of its own processes.
func (t Timeouts) HeartbeatInterval() time.Duration { return t.Silence / 3 }

// Overdue returns the jobs of one master whose minions should be probed now.
func (t Timeouts) Overdue(ctx context.Context, master string, now time.Time) (all []Overdue, err error) {
	due := now.Add(t.lead() - t.Silence)
	err = t.Store.Read(ctx, View, func(rows *projections.Rows) {
		all = nil
		probes := findProbes(rows)
		for jid, o := range rowsUnder[open](rows, opens, "") {
			if o.Last.Recorded.After(due) {
				continue
			} else if h := rowAt[head](rows, heads+jid); h.Probes != "" || !slices.Contains(h.Masters, master) {
				continue
			}
			var minions []string
			for _, w := range waitersOf(rows, jid) {
				// The minions of a slice are asked under its own JID.
				reachable := w.part.Real && w.part.Unsent == "" && w.part.Slice == ""
				if reachable && !latestOf(w.Running.Recorded, w.Answered).After(due) && !probes.ask(rows, jid, w) {
					minions = append(minions, w.minion)
				}
			}
			if minions != nil {
				all = append(all, Overdue{jid, minions})
			}
		}
	})
	return all, err
}
