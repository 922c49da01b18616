package notify

import (
	"slices"
	"strings"
	"time"

	"jobledger/internal/api"
	"jobledger/internal/result"
)

// damage is how much was reported, and when any was last seen. Its words differ with the way in which it is found.
type damage struct {
	Pieces int       `json:"pieces"`
	Lost   uint64    `json:"lost"`
	Seen   time.Time `json:"seen"`
}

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

// lookAtDamage reports damage once, and again each time that it has doubled. It needs no view.
func (w *watcher) lookAtDamage(now time.Time) {
	if !w.wants(ledgerDamaged) {
		return
	}
	told, status := &w.memory.Damage, w.Status()
	all, checked := damageIn(status), status.Checked.Parse()
	switch {
	case len(all) > 0:
		if len(all) >= 2*told.Pieces || status.Lost > 0 && status.Lost >= 2*told.Lost {
			told.Pieces, told.Lost = max(told.Pieces, len(all)), max(told.Lost, status.Lost)
			w.enqueue(damaged(all), now)
		}
		told.Seen = now
	// A server that has just started knows of no damage yet. It is mended once the check has read everything since.
	case told.Pieces > 0 && checked.After(told.Seen) && checked.After(w.began):
		*told, w.changed = damage{}, true
	}
}
