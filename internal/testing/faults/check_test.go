package faults

import (
	"fmt"
	"time"

	"github.com/anishathalye/porcupine"

	"jobledger/internal/api"
	"jobledger/internal/api/client"
	lt "jobledger/internal/testing/ledgertest"
	"jobledger/subjects"
)

// checkHistories notes a violation unless what the callers were told could have
// come from one counter and one topology.
func (l *load) checkHistories() {
	var jids, changes []porcupine.Operation
	l.locked(func() { jids, changes = l.jids, l.changes })
	if result := porcupine.CheckOperationsTimeout(jidModel, jids, time.Minute); result != porcupine.Ok {
		l.violate("the history of %d JID ranges is not linearizable: %s", len(jids), result)
	}
	if result := porcupine.CheckOperationsTimeout(topologyModel, changes, time.Minute); result != porcupine.Ok {
		l.violate("the history of %d calls on the topology is not linearizable: %s", len(changes), result)
	}
}

// awaitQuiet waits until the servers have closed and expired all that they will.
func (l *load) awaitQuiet() {
	l.until("the last expiry", func() error {
		var left api.Page[api.Summary]
		if err := l.call(0, "GET /v1/jobs?fun=drop", nil, &left); err != nil || len(left.Items) == 0 {
			return err
		}
		return fmt.Errorf("%d jobs are left", len(left.Items))
	})
}

// checkLog holds the log against the acknowledged returns.
func (l *load) checkLog() (events int) {
	c := lt.Must(client.New("http://"+l.ledgers[0].addr, l.token))
	defer c.Close()
	copies := map[[2]string]int{}
	for e, err := range c.Events(l.Context(), nil, 0) {
		lt.Check(err)
		switch {
		case e.Lost || e.Unreadable != "":
			l.violate("event %d: %s", e.Seq, e.Unreadable)
		case e.Data.Get("return").String() == `"`+uncached+`"`:
			l.violate("event %d has the result of a nocache job", e.Seq)
		case e.Kind == subjects.Return && e.Data.Get("return").String() == `"`+e.JID+e.Minion+`"`:
			copies[[2]string{e.JID, e.Minion}]++
		}
		events++
	}
	for id, acknowledged := range l.returns {
		for m := range acknowledged {
			if n := copies[[2]string{id, fmt.Sprint("m", m)}]; n != 1 {
				l.violate("return %d of %s is in the log %d times", m, id, n)
			}
		}
	}
	return events
}

// checkServers has each audit its views against a fresh fold, so that equal roots
// mean equal views. An expiry that is still being carried out can spoil one round.
func (l *load) checkServers() {
	l.until("the servers to agree", func() error {
		reports := make([]api.Report, 3)
		for i := range reports {
			var status api.Status
			if err := l.callWithin(time.Duration(max(*rounds, 1))*3*time.Minute, i, "POST /v1/verify", api.Audit{}, &reports[i]); err != nil {
				return err
			} else if reports[i].Events != reports[0].Events {
				return fmt.Errorf("the log has grown from %d to %d", reports[0].Events, reports[i].Events)
			} else if err := l.call(i, "GET /v1/status", nil, &status); err != nil {
				return err
			}
			if r := reports[i]; !r.OK || !r.ViewsCompared || r.Root != reports[0].Root || len(status.Damage) > 0 {
				l.violate("server %d, beside the root %s: %+v, with the damage %q", i, reports[0].Root, r, status.Damage)
			}
		}
		return nil
	})
}
