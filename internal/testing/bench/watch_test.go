//go:build linux

package bench

import (
	"bytes"
	"fmt"
	"net"
	"sync"
	"testing"

	lt "jobledger/internal/testing/ledgertest"
)

// readEvents reads so many server-sent events, with as little work as it can: clients run elsewhere.
func readEvents(conn net.Conn, n int) {
	// Each event has three newlines.
	for buffer, left := make([]byte, 256<<10), 3*n; left > 0; {
		left -= bytes.Count(buffer[:lt.Must(conn.Read(buffer))], []byte("\n"))
	}
}

// BenchmarkWatchers stores highstates from five writers, while fifty clients watch.
func BenchmarkWatchers(b *testing.B) {
	const minions, writers, watchers = 1500, 5, 50
	describeMachine(b)
	s, f := serve(b, lt.Binary(), "--memory", "1GiB"), newFleet()
	var lags []float64
	with := func(clients int, reading bool) func(int) float64 {
		return func(int) float64 {
			records := f.job(stateRun, 0, minions).records()
			var readers, writing sync.WaitGroup
			for range clients {
				conn := s.request(b, "/v1/watch")
				defer conn.Close()
				for opening, one := []byte{}, make([]byte, 1); !bytes.HasSuffix(opening, []byte("\n\n")); opening = append(opening, one...) {
					lt.Must(conn.Read(one))
				}
				if reading {
					readers.Go(func() { readEvents(conn, len(records)) })
				}
			}
			speed := rate(len(records), func() {
				for writer := range writers {
					writing.Go(func() {
						for i := writer; i < len(records); i += writers {
							lt.Must(s.Append(b.Context(), records[i]))
						}
					})
				}
				writing.Wait()
				s.awaitReady(b)
			})
			if reading {
				lags = append(lags, timed(readers.Wait).Seconds())
			}
			return speed
		}
	}
	const none, reading, stalled = "no watchers", "50 that read", "50 that stall"
	rates := race(fmt.Sprintf("Storing %d returns of %s, %d at once", minions, stateRun.name, writers), "returns a second",
		contender{none, with(0, false)}, contender{reading, with(watchers, true)}, contender{stalled, with(watchers, false)})
	compare(rates, reading, none, 0.7)
	compare(rates, stalled, none, 0.7)
	fmt.Printf("  all readers had the last event %s s later; peak RSS %.0f MiB\n", sampleOf(lags), s.PeakMiB())
}
