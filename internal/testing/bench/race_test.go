//go:build linux

package bench

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	lt "jobledger/internal/testing/ledgertest"
)

var rounds = flag.Int("rounds", 5, "how often each contender runs")

// A contender does the work once, and returns its figure.
type contender struct {
	name string
	run  func(round int) float64
}

// A sample is the figures of several rounds, in ascending order.
type sample []float64

func sampleOf(figures []float64) sample { return slices.Sorted(slices.Values(figures)) }

func (s sample) quantile(q float64) float64 { return s[int(q*float64(len(s)-1)+0.5)] }

func (s sample) median() float64 { return s.quantile(0.5) }

func (s sample) String() string {
	return fmt.Sprintf("%s (%s to %s)", figure(s.median()), figure(s[0]), figure(s[len(s)-1]))
}

func figure(x float64) string {
	if x >= 100 {
		return fmt.Sprintf("%.0f", x)
	}
	return fmt.Sprintf("%.3g", x)
}

// race runs each contender once a round. Another one goes first each time, so that
// the machine's moods and each other's leftovers fall on all alike.
func race(work, unit string, contenders ...contender) map[string]sample {
	figures := make([][]float64, len(contenders))
	for round := range *rounds {
		for turn := range contenders {
			i := (turn + round) % len(contenders)
			runtime.GC()
			figures[i] = append(figures[i], contenders[i].run(round))
		}
	}
	fmt.Printf("\n%s, in %s\n", work, unit)
	samples := map[string]sample{}
	for i, c := range contenders {
		samples[c.name] = sampleOf(figures[i])
		fmt.Printf("  %-24s %s\n", c.name, samples[c.name])
	}
	return samples
}

// verdict prints a ratio beside its target, which is the least that it should be.
func verdict(what string, ratio, target float64) {
	outcome := "met"
	if ratio < target {
		outcome = "MISSED"
	}
	fmt.Printf("  => %s: %s× (target %g×, %s)\n", what, figure(ratio), target, outcome)
}

// compare is the verdict on two rates, if both have run.
func compare(rates map[string]sample, ours, theirs string, target float64) {
	if rates[ours] != nil && rates[theirs] != nil {
		verdict(ours+" against "+theirs, rates[ours].median()/rates[theirs].median(), target)
	}
}

func timed(work func()) time.Duration {
	began := time.Now()
	work()
	return time.Since(began)
}

// rate returns how many things a second work does.
func rate(things int, work func()) float64 { return float64(things) / timed(work).Seconds() }

func millis(d time.Duration) float64 { return d.Seconds() * 1000 }

// describeMachine prints the hardware, and what a small append with its sync costs on it now.
func describeMachine(b *testing.B) {
	_, model, _ := strings.Cut(string(lt.Must(os.ReadFile("/proc/cpuinfo"))), "model name\t: ")
	model, _, _ = strings.Cut(model, "\n")
	file := lt.Must(os.Create(filepath.Join(b.TempDir(), "synced")))
	defer file.Close()
	var times []float64
	for range 1000 {
		times = append(times, millis(timed(func() {
			lt.Must(file.Write(make([]byte, 500)))
			lt.Check(file.Sync())
		})))
	}
	s := sampleOf(times)
	fmt.Printf("\n%d cores of %s, %s; an append with fsync takes %s ms (median), %s ms (p99)\n",
		runtime.NumCPU(), model, runtime.Version(), figure(s.median()), figure(s.quantile(0.99)))
}
