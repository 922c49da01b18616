package notify

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"jobledger/internal/api"
	"jobledger/internal/result"
)

const alertsPath = "api/v2/alerts"

// Alertmanager forgets its alerts when it restarts, so it is reminded of all that is open. An alert
// lives long enough for the ledger to be restarted. One that nothing ends, such as a job's, is brief.
const (
	remindEvery = time.Minute
	alertLife   = time.Hour
	briefLife   = 15 * time.Minute
)

var alertNames = map[string]string{
	causeOpened: "SaltStateFailing", minionSilent: "SaltMinionSilent", jobFailed: "SaltJobFailed", jobIncomplete: "SaltJobIncomplete",
	changeCorrective: "SaltCorrectiveChange", ledgerDamaged: "LedgerDamaged", notifyTest: "LedgerTest",
}

// An alert is known to Alertmanager by its labels, so those hold nothing that changes while it is open.
type alert struct {
	Labels       map[string]string `json:"labels"`
	Annotations  map[string]string `json:"annotations"`
	StartsAt     api.Time          `json:"startsAt"`
	EndsAt       api.Time          `json:"endsAt"`
	GeneratorURL string            `json:"generatorURL,omitempty"`
}

func alertsOf(receiver string, messages []message, now time.Time) (all []alert) {
	for _, m := range messages {
		if m.Type != minionSilent && m.Type != minionReturned {
			all = append(all, alertOf(receiver, m, "", now))
			continue
		}
		for _, minion := range m.Data.Minions {
			one := m
			one.Data.Minions, one.Data.Count = []string{minion}, 1
			one.Data.Summary = one.summary()
			all = append(all, alertOf(receiver, one, minion, now))
		}
	}
	return all
}

func alertOf(receiver string, m message, minion string, now time.Time) alert {
	d, starts, ends := m.Data, m.Time, now.Add(alertLife)
	if since := d.Since.Parse(); !since.IsZero() && since.Before(starts) {
		starts = since
	}
	var jid string
	switch m.Type {
	case causeResolved, minionReturned:
		ends = m.Time
	case jobFailed, jobIncomplete, changeCorrective:
		ends, jid = now.Add(briefLife), d.JIDs[0]
	case notifyTest:
		ends = now.Add(briefLife)
	}
	a := alert{
		Labels: map[string]string{
			"alertname": alertNames[cmp.Or(beginningOf[m.Type], m.Type)], "source": "ledger", "ledger_receiver": receiver,
			"cause": d.Cause, "state": result.Truncate(d.State), "function": result.Truncate(d.Function), "sls": result.Truncate(d.SLS), "minion": minion, "jid": jid,
		},
		Annotations: map[string]string{
			"summary": d.Summary, "description": d.Message, "minions": strings.Join(first(d.Minions, listed), ", "), "revision": revisionText("", d.Revision, d.PassedRevision),
		},
		StartsAt: api.TimeOf(starts), EndsAt: api.TimeOf(ends), GeneratorURL: d.Link,
	}
	if d.Count > 0 {
		a.Annotations["count"] = strconv.Itoa(d.Count)
	}
	for _, set := range []map[string]string{a.Labels, a.Annotations} {
		maps.DeleteFunc(set, func(_, value string) bool { return value == "" })
	}
	return a
}

// reminders returns a message for each thing that is open.
func (w *watcher) reminders(now time.Time) (all []message) {
	for _, c := range w.memory.Causes {
		if c.open() {
			all = append(all, c.as(causeOpened).sealed(now))
		}
	}
	if len(w.memory.Silent) > 0 {
		all = append(all, w.silence(minionSilent, w.memory.Silent).sealed(now))
	}
	if what := damageIn(w.Status()); len(what) > 0 {
		all = append(all, damaged(what).sealed(now))
	}
	return slices.DeleteFunc(all, func(m message) bool { return !w.wants(m.Type) })
}
