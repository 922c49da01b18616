package faults

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"testing"
	"time"

	lt "jobledger/internal/testing/ledgertest"
)

// A recovery is how long writes took to resume: on any server and on the slowest. Of
// the first, afterElection came after the last election of any stream's leader.
type recovery struct{ first, slowest, afterElection time.Duration }

// recoveries are listed by fault.
type recoveries map[string][]recovery

// remembered is longer than a server goes by a token or a manifest that it has read.
const remembered = 1100 * time.Millisecond

var electedLine = regexp.MustCompile(`(\d{4}/\S+ \S+) \[INF\] JetStream cluster new stream leader`)

func (l *load) awaitRecovery(spared []int) recovery {
	struck := time.Now()
	elected, resumed := struck, l.awaitSteadyWrites(struck, spared...)
	slowest := resumed
	for _, i := range spared {
		if *rounds == 0 {
			break
		} else if at := l.awaitSteadyWrites(struck, i); at.After(slowest) {
			slowest = at
		}
	}
	for _, d := range l.nats {
		for _, line := range electedLine.FindAllSubmatch(lt.Must(os.ReadFile(d.Log)), -1) {
			if at := lt.Must(time.ParseInLocation("2006/01/02 15:04:05", string(line[1]), time.Local)); at.After(elected) && at.Before(resumed) {
				elected = at
			}
		}
	}
	r := recovery{resumed.Sub(struck), slowest.Sub(struck), resumed.Sub(elected)}
	l.Logf("writes resumed after %.2f s, %.2f s after the last election; on the slowest server after %.2f s", r.first.Seconds(), r.afterElection.Seconds(), r.slowest.Seconds())
	return r
}

// awaitSteadyWrites is awaitWrite, but the soak looks again: writes may go on for a
// moment on what servers remember, and stall only then.
func (l *load) awaitSteadyWrites(struck time.Time, servers ...int) time.Time {
	resumed, later := l.awaitWrite(struck, servers...), struck.Add(remembered)
	if *rounds > 0 {
		if again := l.awaitWrite(later, servers...); again.Sub(later) > time.Second/2 {
			return again
		}
	}
	return resumed
}

// awaitWrite returns by when some servers had, between them, acknowledged an event,
// a JID and a change of the topology that all began after a moment.
func (l *load) awaitWrite(after time.Time, servers ...int) time.Time {
	first := map[string]time.Time{}
	l.until("writes", func() error {
		l.locked(func() {
			for _, i := range servers {
				for _, s := range l.acknowledgedAt[i] {
					if at, ok := first[s.request]; s.from.After(after) && (!ok || s.to.Before(at)) {
						first[s.request] = s.to
					}
				}
			}
		})
		if len(first) < 3 {
			return fmt.Errorf("the servers %v have taken only %v", servers, first)
		}
		return nil
	})
	return slices.MaxFunc(slices.Collect(maps.Values(first)), time.Time.Compare)
}

func (all recoveries) report(t *testing.T) {
	for _, name := range slices.Sorted(maps.Keys(all)) {
		var first []float64
		var worst recovery
		for _, r := range all[name] {
			first = append(first, r.first.Seconds())
			worst.slowest, worst.afterElection = max(worst.slowest, r.slowest), max(worst.afterElection, r.afterElection)
		}
		slices.Sort(first)
		t.Logf("%-62s %3d times; writes resumed after %4.1f s (median), %4.1f s (worst), at most %.1f s after the last election; on the slowest server %4.1f s",
			name, len(first), first[len(first)/2], slices.Max(first), worst.afterElection.Seconds(), worst.slowest.Seconds())
	}
}
