package faults

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"testing"
	"time"

	lt "jobledger/internal/ledgertest"
)

// A recovery is how long writes took to resume, and how much of that came after
// NATS's last election, which is the ledger's own part.
type recovery struct{ whole, own time.Duration }

// recoveries are listed by fault.
type recoveries map[string][]recovery

// remembered is longer than a server goes by a token or a manifest that it has read.
const remembered = 1100 * time.Millisecond

var electedLine = regexp.MustCompile(`(\d{4}/\S+ \S+) \[INF\] JetStream cluster new stream leader`)

func (l *load) awaitRecovery(spared []int) recovery {
	struck := time.Now()
	elected, resumed := struck, l.awaitWrite(struck, spared...)
	// Writes may go on for a moment on what servers remember, so the soak looks again.
	if later := struck.Add(remembered); *rounds > 0 && resumed.Before(later) {
		time.Sleep(time.Until(later))
		if again := l.awaitWrite(later, spared...); again.Sub(later) > time.Second/2 {
			resumed = again
		}
	}
	for _, d := range l.nats {
		for _, line := range electedLine.FindAllSubmatch(lt.Must(os.ReadFile(d.Log)), -1) {
			if at := lt.Must(time.ParseInLocation("2006/01/02 15:04:05", string(line[1]), time.Local)); at.After(elected) && at.Before(resumed) {
				elected = at
			}
		}
	}
	r := recovery{resumed.Sub(struck), resumed.Sub(elected)}
	l.Logf("writes resumed after %.2f s, of which %.2f s after the last election", r.whole.Seconds(), r.own.Seconds())
	return r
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
		var whole, own []float64
		for _, r := range all[name] {
			whole, own = append(whole, r.whole.Seconds()), append(own, r.own.Seconds())
		}
		slices.Sort(whole)
		t.Logf("%-62s %3d times; writes resumed after %4.1f s (median), %4.1f s (worst); at worst %.1f s after the last election",
			name, len(whole), whole[len(whole)/2], slices.Max(whole), slices.Max(own))
	}
}
