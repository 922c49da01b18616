package faults

import (
	"fmt"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"jobledger/internal/api"
)

// For a moment, a leader that wakes answers as if it still led. Only an idle cluster
// shows that: under load it has learnt better before it is through its backlog.
func TestFaultsOfAWakingLeader(t *testing.T) {
	if *rounds == 0 {
		t.Skip("it is part of the soak, since few wakings show it")
	}
	l := &load{rig: newRig(t, ledgerBinary())}
	var reads, short atomic.Int64
	for round := range 4 * *rounds {
		// It knows one return of the first job, and nothing of the second.
		jobs := []string{fmt.Sprint("old", round), fmt.Sprint("new", round)}
		l.insist(0, "POST /v1/events", returnOf(jobs[0], "before", "keep"), nil)
		leader := l.leader("LEDGER")
		l.nats[leader].Signal(syscall.SIGSTOP)
		for _, id := range jobs {
			l.insist(others(leader)[0], "POST /v1/events", returnOf(id, "during", "keep"), nil)
		}
		var readers sync.WaitGroup
		until := time.Now().Add(time.Second)
		for i := range 18 {
			readers.Go(func() {
				for time.Now().Before(until) {
					var got api.Returns
					if err := l.call(i%3, "GET /v1/jobs/"+jobs[i%2]+"/returns", nil, &got); err == nil || isKind(err, api.NotFound) {
						reads.Add(1)
						if got.Returns["during"] == nil {
							short.Add(1)
						}
					}
				}
			})
		}
		time.Sleep(30 * time.Millisecond)
		l.nats[leader].Signal(syscall.SIGCONT)
		readers.Wait()
		l.awaitHealth()
	}
	t.Logf("%d wakings, %d reads", 4**rounds, reads.Load())
	if short.Load() > 0 || reads.Load() == 0 || l.violations != nil {
		t.Errorf("%d reads missed a write; other faults: %q", short.Load(), l.violations)
	}
}
