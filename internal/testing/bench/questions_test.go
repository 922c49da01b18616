//go:build linux

package bench

import (
	"context"
	"flag"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"jobledger/internal/api"
	"jobledger/internal/result"
	lt "jobledger/internal/testing/ledgertest"
)

var highstates = flag.Int("highstates", 1000, "how many highstates each minion of BenchmarkQuestions' larger ledger runs; the smaller has a tenth")

// withHighstates returns a ledger of so many on 1,000 minions, whose revision moves every third, and the bytes of their results.
func withHighstates(b *testing.B, binary string, runs int) (h *history, bytes int) {
	const minions = 1000
	h, f := &history{server: serve(b, binary), name: fmt.Sprint(runs, " highstates")}, newFleet()
	// Making up a run takes as long as storing it, so the results of a few come round again.
	var made [11]madeJob
	speed := rate(minions*runs, func() {
		for n := range runs {
			if n < len(made) {
				made[n] = f.job(stateRun, 0, minions)
			}
			j := f.job(stateRun, 0, 0)
			j.Minions = made[n%len(made)].Minions
			for _, data := range made[n%len(made)].Returns {
				value := data.Get(result.ValueKey)
				bytes += len(value)
				j.Returns = append(j.Returns, object("fun", stateRun.fun, "fun_args", stateRun.args, result.ValueKey, value, "retcode", data.Get("retcode"),
					result.RevisionKey, object("states", object("commit", fmt.Sprintf("%040x", n/3)))))
			}
			for batch := range slices.Chunk(j.records(), 250) {
				h.ingest(b, batch)
			}
			h.wide = append(h.wide, j.JID)
			if n%10 == 9 {
				h.awaitReady(b)
			}
		}
	})
	fmt.Printf("\n%s: %s returns a second; %.0f MiB on disk, and %.0f of that in views; peak RSS %.0f MiB\n",
		h.name, figure(speed), diskUse(h.dir)/(1<<20), diskUse(h.dir+"/views")/(1<<20), h.PeakMiB())
	return h, bytes
}

// BenchmarkQuestions asks for changes and states, and searches, among highstates.
func BenchmarkQuestions(b *testing.B) {
	describeMachine(b)
	ctx, binary := b.Context(), lt.Binary()
	smaller, bytes := withHighstates(b, binary, *highstates/10)
	larger, _ := withHighstates(b, binary, *highstates)

	var some api.StateChange // of a file that one host has
	for change, err := range smaller.StateChanges(ctx, url.Values{"name": {"*.example.com*"}}, 1) {
		some = lt.Must(change, err)
	}
	var all []question
	for _, filter := range []string{"", "name=NAME", "name=/etc/nginx/*", "name=*HOST*", "state=STATE", "minion=HOST", "sls=nginx&minion=db*", "corrective=true"} {
		values := lt.Must(url.ParseQuery(strings.NewReplacer("NAME", url.QueryEscape(some.Name), "STATE", some.State, "HOST", some.Minion).Replace(filter)))
		all = append(all, question{"changes " + filter, func(ctx context.Context, h *history, _ int) int { return count(h.StateChanges(ctx, values, 50)) }})
	}
	for _, filter := range []string{"", "only=failing", "only=flapping,failing", "only=slow"} {
		values := lt.Must(url.ParseQuery(filter))
		all = append(all, question{"state list " + filter, func(ctx context.Context, h *history, _ int) int { return count(h.States(ctx, values, 50)) }})
	}
	all = append(all, question{"state show", func(ctx context.Context, h *history, _ int) int { return count(h.State(ctx, some.State, nil, 50)) }},
		question{"search, until its first hit", func(ctx context.Context, h *history, _ int) int {
			for page, err := range h.Search(ctx, url.Values{"text": {"NO SPACE LEFT"}}, 100) {
				if n := len(lt.Must(page, err).Items); n > 0 {
					return n
				}
			}
			return 0
		}})
	compareAnswers(b, smaller, larger, all, 30)
	fmt.Printf("  job diff of two of them: %.0f ms\n", millis(timed(func() { count(larger.Diff(ctx, larger.wide[0], url.Values{"to": {larger.wide[1]}}, 50)) })))
	larger.End(syscall.SIGTERM)

	fmt.Printf("\nSearching all of %s, %d MB of results\n", smaller.name, bytes/1e6)
	for _, text := range []string{"Segmentation fault", "zugriff für", "Ошибка"} {
		before := smaller.CPU()
		took := timed(func() { count(smaller.Search(ctx, url.Values{"text": {text}}, 0)) })
		fmt.Printf("  %-20s %.1f s, %.0f MB a second\n", text, took.Seconds(), float64(bytes)/1e6/took.Seconds())
		verdict("MB for each second of a core", float64(bytes)/1e6/(smaller.CPU()-before).Seconds(), 200)
	}
	fmt.Printf("  peak RSS %.0f MiB\n\nWrites, 200 a second, in ms from when each was due\n", smaller.PeakMiB())
	smaller.writeDuring(b, "nothing else", func() { time.Sleep(5 * time.Second) })
	smaller.writeDuring(b, "a search", func() { count(smaller.Search(ctx, url.Values{"text": {"Segmentation fault"}}, 0)) })
}
