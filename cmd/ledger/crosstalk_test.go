package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"jobledger/internal/api"
	"jobledger/internal/api/client"
	lt "jobledger/internal/testing/ledgertest"
	"jobledger/jid"
	"jobledger/ledger"
	"jobledger/projections/job"
)

var fleet = []string{"büro pc*1", "db-01", "web01.example.com"}

// flood is a program that fires jobs at the fleet as fast as the views take them.
// Under the race detector, Pebble records a stack for each read of a file, and the
// fold would fall behind for good.
func flood() {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	defer cancel()
	js := connectNATS(ctx, os.Args[1], os.Args[2])
	log, jids := lt.Must(ledger.Open(ctx, js, ledger.Options{})), lt.Must(jid.Open(ctx, js, jid.Options{}))
	c := lt.Must(client.New(os.Args[3], os.Args[2]))
	for i := range 1_000_000 {
		id := lt.Must(jids.Next(ctx))
		lt.Must(log.Publish(ctx, id, ledger.Call{Fun: "test.echo", Minions: fleet}))
		for _, minion := range fleet {
			lt.Must(log.Return(ctx, id, minion, ledger.Result{Value: "noise"}))
		}
		fmt.Println(id)
		if i%20 == 0 {
			lt.Must(c.Summary(ctx, id))
		}
	}
}

func TestNoCrosstalk(t *testing.T) {
	h, ctx, binary := newHome(t), t.Context(), lt.Binary()
	s := h.serve()
	js := connectNATS(ctx, s.nats, s.token)
	log, jids := lt.Must(ledger.Open(ctx, js, ledger.Options{})), lt.Must(jid.Open(ctx, js, jid.Options{}))
	noise := h.command("flood", s.nats, s.token, s.url).start()
	lt.Eventually(t, "the flood", func() bool { return noise.stdout() != "" })

	// following reports whether both waiters are at the job's filter.
	stream := lt.Must(js.Stream(ctx, "LEDGER"))
	following := func(id string) bool {
		n := 0
		for info := range stream.ListConsumers(ctx).Info() {
			if info.Config.FilterSubject == "job."+id+".>" && info.NumWaiting > 0 {
				n++
			}
		}
		return n >= 2
	}
	round := func(i int) {
		id := lt.Must(jids.Next(ctx))
		steps := []func(){func() { lt.Must(log.Publish(ctx, id, ledger.Call{Fun: "test.echo", Minions: fleet})) }}
		for _, minion := range fleet {
			steps = append(steps, func() { lt.Must(log.Return(ctx, id, minion, ledger.Result{Value: id + minion})) })
		}
		// The waits begin before the publish, or after it, or after any return.
		begin := i % (len(steps) + 1)
		for _, step := range steps[:begin] {
			step()
		}
		var byLibrary job.Job
		var waiting sync.WaitGroup
		waiting.Go(func() { byLibrary = lt.Must(job.Wait(ctx, log, id)) })
		cli := h.command(binary, "job", "wait", id, "--json", "--timeout", "2m").start()
		// In half the rounds the rest races with the waiters' start.
		if begin < len(steps) && i%2 == 0 {
			lt.Eventually(t, "the waiters", func() bool { return following(id) })
		}
		for _, step := range steps[begin:] {
			step()
		}
		waiting.Wait()
		printed := parse[api.Job](h.finish(cli, 0))
		for _, minion := range fleet {
			want := `"` + id + minion + `"`
			if got := byLibrary.Minions[minion].Return.String(); len(byLibrary.Minions) != len(fleet) || got != want {
				t.Errorf("job %s by the library: %d minions, and %s returned %s", id, len(byLibrary.Minions), minion, got)
			}
			if got := printed.Minions[minion].Value.String(); len(printed.Minions) != len(fleet) || got != want {
				t.Errorf("job %s by the command: %d minions, and %s returned %s", id, len(printed.Minions), minion, got)
			}
		}
	}
	// The flood takes all the processor that it can get, for as long as this lasts.
	const rounds, atOnce = 200, 8
	var all sync.WaitGroup
	for first := range atOnce {
		all.Go(func() {
			for i := first; i < rounds && !t.Failed(); i += atOnce {
				round(i)
			}
		})
	}
	all.Wait()
	lt.Check(noise.Process.Kill())
	h.finish(noise, -1) // it was still running
	t.Logf("beside %d other jobs", strings.Count(noise.stdout(), "\n"))
}
