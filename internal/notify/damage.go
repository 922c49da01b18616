package notify

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"jobledger/internal/api"
	"jobledger/internal/result"
)

// numbers are left out of the key of some damage, so that a disk which fails in many places makes one message.
var numbers = regexp.MustCompile(`[0-9][0-9a-f,.]*`)

// damageIn returns all that makes ledger status fail.
func damageIn(s api.Status) []string {
	all := slices.Clone(s.Damage)
	for _, server := range s.NATS {
		if server.Damage != "" {
			all = append(all, "NATS server "+server.Name+" is damaged: "+server.Damage)
		}
	}
	return all
}

func damaged(what []string) message {
	return message{Type: ledgerDamaged, Data: data{Message: strings.Join(api.List(first(what, 10), result.Truncate), "\n")}}
}

// lookAtDamage reports each kind of damage once, and again if more events are lost. It needs no view.
func (w *watcher) lookAtDamage(now time.Time) {
	if !w.wants(ledgerDamaged) {
		return
	}
	m, status := &w.memory, w.Status()
	all, news := damageIn(status), status.Lost > m.Lost
	for _, what := range all {
		key := keyOf(numbers.ReplaceAllString(what, ""))
		_, told := m.Damage[key]
		m.Damage[key], news = now, news || !told
	}
	if news && len(all) > 0 {
		m.Lost = max(m.Lost, status.Lost)
		w.enqueue(damaged(all), now)
	}
	// A server that has just started knows of no damage yet. It is mended once the check has read everything since.
	if checked := status.Checked.Parse(); len(m.Damage) > 0 && checked.After(w.began) {
		before := len(m.Damage)
		maps.DeleteFunc(m.Damage, func(_ string, seen time.Time) bool { return checked.After(seen) })
		if len(m.Damage) < before {
			m.Lost, w.changed = status.Lost, true
		}
	}
}
