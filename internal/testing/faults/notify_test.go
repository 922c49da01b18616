package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"jobledger/internal/api"
	"jobledger/internal/pause"
	lt "jobledger/internal/testing/ledgertest"
	"jobledger/subjects"
)

// breakAndFix has one state after another fail and then pass, so that each owes two notifications.
func (l *load) breakAndFix(ctx context.Context, home, n int, _ *rand.Rand) {
	state := fmt.Sprintf("state%d-%d", home, n)
	for _, passes := range []bool{false, true} {
		data := lt.JSON(fmt.Sprintf(`{"fun":"state.sls","fun_args":[%q],"return":{"cmd_|-%[1]s_|-x_|-run":{"result":%t,"comment":"so it is"}}}`, state, passes))
		l.insist(home, "POST /v1/events", api.Record{Kind: subjects.Return, JID: fmt.Sprint(state, passes), Minion: "host", Data: data}, nil)
		pause.For(ctx, 25*l.pace)
	}
	l.locked(func() { l.causes = append(l.causes, state) })
}

// checkNotifications finds each cause opened and then resolved. A message may come again, but only with its id.
func (l *load) checkNotifications(in *lt.Inbox) {
	var told map[string]string
	var ids map[string]bool
	deadline := time.Now().Add(time.Minute)
	for missing := true; missing && time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		told, ids, missing = map[string]string{}, map[string]bool{}, false
		for _, n := range in.Taken() {
			if !ids[n.ID] {
				told[n.Data.State] += n.Type + " "
			}
			ids[n.ID] = true
		}
		for _, state := range l.causes {
			missing = missing || len(told[state]) < len(both)
		}
	}
	for _, state := range l.causes {
		if told[state] != both {
			l.violate("the receiver was told of %s: %q", state, told[state])
		}
	}
	l.Logf("%d causes made %d messages, which arrived %d times", len(l.causes), len(ids), len(in.Taken()))
}

const both = "cause.opened cause.resolved "
