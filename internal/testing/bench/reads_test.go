//go:build linux

package bench

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"jobledger/internal/api"
	lt "jobledger/internal/testing/ledgertest"
)

// store appends records, and waits until the views have them.
func (s *server) store(b *testing.B, records []api.Record) {
	for batch := range slices.Chunk(records, 250) {
		for _, receipt := range lt.Must(s.AppendBatch(b.Context(), batch)) {
			if receipt.Error != nil {
				b.Fatal(receipt.Error)
			}
		}
	}
	s.awaitReady(b)
}

// storeJob stores a job of so many minions, and returns its JID.
func (s *server) storeJob(b *testing.B, f *fleet, k kind, minions int) string {
	j := f.job(k, 0, minions)
	s.store(b, j.records())
	return j.JID
}

// restart leaves the server with the memory of one that has done nothing yet.
func (s *server) restart(b *testing.B) {
	s.End(syscall.SIGTERM)
	s.Start()
	s.awaitReady(b)
}

// request sends a request on a connection of its own, and reads nothing.
func (s *server) request(b *testing.B, path string) net.Conn {
	conn := lt.Must(net.Dial("unix", strings.TrimPrefix(s.url, "unix://")))
	b.Cleanup(func() { _ = conn.Close() })
	lt.Must(fmt.Fprintf(conn, "GET %s HTTP/1.0\r\n\r\n", path))
	return conn
}

// A cost is what a command took and printed.
type cost struct {
	took    time.Duration
	peakMiB float64
	printed int64
}

// command runs the command line against the server. A job that has failed is no failure of it.
func (s *server) command(b *testing.B, args ...string) (c cost) {
	var stderr bytes.Buffer
	cmd := exec.Command(s.Argv[0], append(args, "--server", s.url)...)
	cmd.Stderr = &stderr
	out := lt.Must(cmd.StdoutPipe())
	c.took = timed(func() {
		lt.Check(cmd.Start())
		done := make(chan struct{})
		go func() {
			defer close(done)
			c.printed, _ = io.Copy(io.Discard, out) // Wait reports a failure
		}()
		c.peakMiB = peakUntil(done, cmd.Process.Pid)
		_ = cmd.Wait()
	})
	if code := cmd.ProcessState.ExitCode(); code != 0 && code != 1 || c.printed == 0 {
		b.Errorf("ledger %s exited with %d: %s", strings.Join(args, " "), code, &stderr)
	}
	return c
}

// peakUntil watches a process's peak RSS. The one that wait4 reports would include this process's.
func peakUntil(done <-chan struct{}, pid int) (mib float64) {
	for tick := time.Tick(2 * time.Millisecond); ; {
		status, _ := os.ReadFile(filepath.Join("/proc", fmt.Sprint(pid), "status")) // it may have ended
		if _, line, found := strings.Cut(string(status), "VmHWM:"); found {
			lt.Must(fmt.Sscan(line, &mib))
			mib /= 1024
		}
		select {
		case <-done:
			return mib
		case <-tick:
		}
	}
}

// BenchmarkWholeJob reads a job of 10,000 highstates in every way, from a server with 1 GiB.
func BenchmarkWholeJob(b *testing.B) {
	const minions, allowedMiB = 10_000, 256
	describeMachine(b)
	s := serve(b, lt.Binary(), "--memory", "1GiB")
	jid := s.storeJob(b, newFleet(), stateRun, minions)
	fmt.Printf("\nReading a job of %d returns of %s\n", minions, stateRun.name)
	measure := func(what string, read func() cost) {
		s.restart(b)
		before := s.PeakMiB()
		c := read()
		more := s.PeakMiB() - before
		fmt.Printf("  %-32s %.1f s for %d kB; %.0f MiB more in the server, %.0f MiB in the command\n", what, c.took.Seconds(), c.printed/1000, more, c.peakMiB)
		verdict(fmt.Sprint(allowedMiB, " MiB against the larger"), allowedMiB/max(more, c.peakMiB), 1)
	}
	for _, line := range []string{"job show", "job show --json", "job show --csv", "job show --full", "job wait", "job wait --json"} {
		measure(line, func() cost { return s.command(b, append(strings.Fields(line), jid)...) })
	}
	for _, route := range []string{"/v1/jobs/JID", "/v1/jobs/JID/returns"} {
		measure("GET "+route, func() (c cost) {
			c.took = timed(func() { c.printed = lt.Must(io.Copy(io.Discard, s.request(b, strings.Replace(route, "JID", jid, 1)))) })
			if c.printed < minions*25_000 {
				b.Errorf("%s gave only %d bytes", route, c.printed)
			}
			return c
		})
	}
	measure("job show, beside 4 slow readers", func() cost {
		for range 4 {
			conn, begun := s.request(b, "/v1/jobs/"+jid), make(chan struct{})
			go func() {
				// Just fast enough not to be dropped.
				for first := true; ; first = false {
					_, err := io.CopyN(io.Discard, conn, 64<<10)
					if first {
						close(begun)
					}
					if err != nil {
						return
					}
					time.Sleep(time.Second / 2)
				}
			}()
			<-begun
		}
		return s.command(b, "job", "show", jid)
	})
	lt.Must(s.Archive(b.Context()))
	measure("job show --json, archived", func() cost { return s.command(b, "job", "show", "--json", jid) })
}

// BenchmarkShow times the command for a job of highstates, and for one minion of a larger job.
func BenchmarkShow(b *testing.B) {
	describeMachine(b)
	s, f := serve(b, lt.Binary()), newFleet()
	usual, large := s.storeJob(b, f, stateRun, 1000), s.storeJob(b, f, stateRun, 4000)
	show := func(args ...string) func(int) float64 {
		return func(int) float64 { return millis(s.command(b, append([]string{"job", "show"}, args...)...).took) }
	}
	const all, one = "1,000 highstates", "one minion among 4,000"
	for _, where := range []string{"live", "archived"} {
		times := race("job show, "+where, "ms", contender{all, show(usual)}, contender{one, show(large, "--minion", minionID(2345))})
		verdict("200 ms against "+all, 200/times[all].median(), 1)
		verdict("50 ms against "+one, 50/times[one].median(), 1)
		lt.Must(s.Archive(b.Context()))
	}
}

// BenchmarkGetJID is the reading of [BenchmarkReturns] alone.
func BenchmarkGetJID(b *testing.B) {
	const minions = 1000
	describeMachine(b)
	caches, f := openCaches(b, 1, durable), newFleet()
	for i, w := range []struct {
		kind
		target float64
	}{{small, 3}, {stateRun, 2}} {
		j := f.job(w.kind, 0, minions)
		for _, c := range caches {
			hand(b, c.workers, j)
			each(c.workers, "publish")
			each(c.workers, "store")
			c.settle(b, (i+1)*(minions+1))
		}
		syscall.Sync()
		rates := raceCaches(caches, fmt.Sprintf("get_jid, %d returns of %s", minions, w.name), "calls a second", func(c cache, _ int) float64 {
			return 1 / c.workers[0].do("get_jid")
		})
		compare(rates, durable, "local_cache", w.target)
	}
}
