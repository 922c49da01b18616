//go:build linux

package bench

import (
	"context"
	"flag"
	"fmt"
	"iter"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"jobledger/internal/api"
	lt "jobledger/internal/testing/ledgertest"
	"jobledger/ledger"
	"jobledger/subjects"
)

var scale = flag.Int("returns", 10_000_000, "how many returns the larger ledger of BenchmarkScale gets; the smaller gets a tenth")

const (
	fleetSize = 10_000
	// A cycle is one job on the whole fleet, and as many returns in jobs of ten
	// minions. Twenty of those are state runs.
	cycle = 2 * fleetSize
)

// A history is a ledger that has been filled.
type history struct {
	*server
	name string
	// wide and narrow have a job of each cycle, on the whole fleet and on ten minions.
	wide, narrow []string
	began        time.Time
}

func fill(b *testing.B, binary string, returns int) *history {
	h, f := &history{server: serve(b, binary), name: fmt.Sprint(returns, " returns"), began: time.Now()}, newFleet()
	h.declare(b, "shop")
	speed := rate(returns, func() {
		for n := range returns / cycle {
			j := f.job(small, 0, fleetSize)
			records := j.records()
			h.wide = append(h.wide, j.JID)
			for i := range fleetSize / 10 {
				k := small
				if i%50 == n%50 {
					k = stateRun
				}
				j = f.job(k, 10*i, 10)
				records = append(records, j.records()...)
			}
			h.narrow = append(h.narrow, j.JID)
			inBatches(records, func(batch []api.Record) { h.ingest(b, batch) })
			h.awaitReady(b)
		}
	})
	status := lt.Must(h.Status(b.Context()))
	verdicts := status.Totals.Verdicts
	if stored := verdicts["ok"] + verdicts["changed"] + verdicts["failed"]; stored != returns {
		b.Fatalf("the views have %d returns", stored)
	}
	fmt.Printf("\n%s: %s a second; %d events archived in %d segments; %.0f MiB on disk; peak RSS %.0f MiB\n",
		h.name, figure(speed), status.Archived, status.Segments, diskUse(h.dir)/(1<<20), h.PeakMiB())
	return h
}

// declare puts a service on every hundredth minion.
func (h *history) declare(b *testing.B, service string) {
	op := func(name string, args ...any) ledger.Value { return object("op", name, "args", object(args...)) }
	ops := []ledger.Value{op("add_service", "service_id", service, "service_name", service)}
	for n := 0; n < fleetSize; n += 100 {
		id := minionID(n)
		ops = append(ops, op("add_machine", "machine_id", id), op("add_service_unit", "service_id", service, "unit_id", id),
			op("assign_service_unit_to_machine", "service_id", service, "unit_id", id, "machine_id", id))
	}
	lt.Must(h.Change(b.Context(), api.Change{Ops: ops}))
}

func count[T any](items iter.Seq2[T, error]) (n int) {
	for _, err := range items {
		lt.Check(err)
		n++
	}
	return n
}

// A question returns how many things it has found. It differs with n, as far as it can.
type question struct {
	name string
	ask  func(ctx context.Context, h *history, n int) int
}

func jobList(filter string) question {
	return question{"job list " + filter, func(ctx context.Context, h *history, n int) int {
		values := lt.Must(url.ParseQuery(filter))
		if values.Has("minion") {
			values.Set("minion", minionID(n*7919%fleetSize))
		} else if name, dated := strings.CutSuffix(filter, "=START"); dated {
			values.Set(name, h.began.Add(5*time.Second).Format(time.RFC3339))
		}
		return count(h.Jobs(ctx, values, 50))
	}}
}

// archived picks among the older half of the jobs. Only the last cycle is sure to be live.
func archived(jids []string, n int) string { return jids[n*7919%(len(jids)/2)] }
func live(jids []string, _ int) string     { return jids[len(jids)-1] }

func questions() []question {
	all := []question{
		jobList(""), jobList("fun=state.*"), jobList("tgt=db*"), jobList("user=deploy"), jobList("minion=ID"), jobList("status=failed"),
		jobList("metadata=ticket=OPS-7"), jobList("since=START"), jobList("until=START"), jobList("service=shop"),
		jobList("fun=state.*&user=deploy&status=failed"),
		{"minion list", func(ctx context.Context, h *history, _ int) int { return count(h.Minions(ctx, nil, 50)) }},
		{"minion list --failing", func(ctx context.Context, h *history, _ int) int {
			return count(h.Minions(ctx, url.Values{"verdict": {"failed"}}, 50))
		}},
		{"one minion's history", func(ctx context.Context, h *history, n int) int {
			return count(h.History(ctx, minionID(n*7919%fleetSize), nil, 50))
		}},
	}
	for _, age := range []struct {
		name string
		pick func([]string, int) string
	}{{"live", live}, {"archived", archived}} {
		all = append(all, question{"summary of 10,000 minions, " + age.name, func(ctx context.Context, h *history, n int) int {
			return lt.Must(h.Summary(ctx, age.pick(h.wide, n))).Counts["ok"]
		}}, question{"job show of 10 minions, " + age.name, func(ctx context.Context, h *history, n int) int {
			return len(lt.Must(h.Job(ctx, age.pick(h.narrow, n), nil)).Minions)
		}})
	}
	return all
}

// BenchmarkScale asks a ledger the same as one with a tenth of its history, writes to
// it while it is busy, and restarts it.
func BenchmarkScale(b *testing.B) {
	if *scale <= 0 || *scale%1_000_000 != 0 {
		b.Fatal("give -returns in whole millions")
	}
	describeMachine(b)
	ctx, binary := b.Context(), lt.Binary()
	smaller, h := fill(b, binary, *scale/10), fill(b, binary, *scale)

	compareAnswers(b, smaller, h, questions(), 200)
	smaller.End(syscall.SIGTERM)

	fmt.Printf("\nWrites to %s, 200 a second, in ms from when each was due\n", h.name)
	command := func(args ...string) func() { // for a minute at most
		return func() {
			ctx, cancel := context.WithTimeout(ctx, time.Minute)
			defer cancel()
			if err := exec.CommandContext(ctx, binary, append(args, "--data", h.dir)...).Run(); ctx.Err() == nil {
				lt.Check(err)
			}
		}
	}
	h.writeDuring(b, "nothing else", func() { time.Sleep(5 * time.Second) })
	fmt.Printf("  peak RSS so far %.0f MiB\n", h.PeakMiB())
	h.restart(b, syscall.SIGKILL)
	h.restart(b, syscall.SIGTERM)
	h.writeDuring(b, "archive", command("archive"))
	h.writeDuring(b, "backup", command("backup", filepath.Join(b.TempDir(), "backup")))
	h.writeDuring(b, "replay", command("replay", "--json"))
	fmt.Printf("  peak RSS since the restart %.0f MiB\n", h.PeakMiB())
}

// compareAnswers has two ledgers answer in turns, so many times each.
func compareAnswers(b *testing.B, smaller, larger *history, all []question, rounds int) {
	fmt.Printf("\n%-48s %-20s %s\n", fmt.Sprintf("Median and p99 of %d, in ms", rounds), smaller.name, larger.name)
	for _, q := range all {
		var times [2][]float64
		for n := range 2 * rounds {
			of := []*history{smaller, larger}[n%2]
			times[n%2] = append(times[n%2], millis(timed(func() {
				if q.ask(b.Context(), of, n/2) == 0 {
					b.Errorf("%s finds nothing among %s", q.name, of.name)
				}
			})))
		}
		s, l := sampleOf(times[0]), sampleOf(times[1])
		fmt.Printf("  %-46s %7.2f %7.2f      %7.2f %7.2f   %.2f×\n", q.name, s.median(), s.quantile(0.99), l.median(), l.quantile(0.99), l.median()/s.median())
	}
}

// restart strikes just after a cycle's worth of writes, which the views have yet to save.
func (h *history) restart(b *testing.B, how syscall.Signal) {
	inBatches(newFleet().smallJobs(cycle/api.MaxBatch), func(batch []api.Record) { h.ingest(b, batch) })
	head := lt.Must(h.Status(b.Context())).Head
	h.End(how)
	took := timed(func() {
		h.Start()
		h.awaitReady(b)
	})
	if now := lt.Must(h.Status(b.Context())); now.Views.Position < head || len(now.Damage) > 0 {
		b.Fatalf("it had %d events, and now: %+v", head, now)
	}
	fmt.Printf("  ready again after it was %s: %.1f s\n", how, took.Seconds())
}

// writeDuring writes at a steady pace, so that a stall counts against every write that it holds up.
func (h *history) writeDuring(b *testing.B, name string, work func()) {
	const interval = 5 * time.Millisecond
	done, f := make(chan time.Duration), newFleet()
	go func() { done <- timed(work) }()
	var times []float64
	for due, id := time.Now(), f.job(small, 0, 0).JID; ; due = due.Add(interval) {
		select {
		case took := <-done:
			s := sampleOf(times)
			fmt.Printf("  during %-14s (%5.1f s): median %5.1f, p99 %5.1f, worst %5.1f\n", name, took.Seconds(), s.median(), s.quantile(0.99), s.quantile(1))
			return
		case <-time.After(time.Until(due)):
		}
		j := f.job(small, len(times), 1)
		lt.Must(h.Append(b.Context(), api.Record{Kind: subjects.Return, JID: id, Minion: j.Minions[0], Data: j.Returns[0]}))
		times = append(times, millis(time.Since(due)))
	}
}
