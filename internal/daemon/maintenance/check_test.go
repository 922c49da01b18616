package maintenance_test

import (
	"context"
	"crypto/rand"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"jobledger/internal/daemon/maintenance"
	"jobledger/internal/storage/streams"
	lt "jobledger/internal/testing/ledgertest"
	"jobledger/jid"
	"jobledger/ledger"
)

func TestItNamesADamagedServerAndHealsWhatNATSAllows(t *testing.T) {
	t.Parallel()
	ctx, c := t.Context(), lt.NewCluster(t)
	js, noise := c.JS[0], make([]byte, 2<<20)
	lt.Must(rand.Read(noise))
	log, storage := lt.Open(t, js, 3)
	jids := lt.Must(jid.Open(ctx, js, jid.Options{Replicas: 3}))
	lt.Must(log.Return(ctx, "large", "m", ledger.Result{Value: append(noise, "the end of a body"...)}))
	lt.Check(log.Archive(ctx, 1))
	for _, minion := range []string{"first", "second"} {
		lt.Must(log.Return(ctx, "live", minion, ledger.Result{Value: "result of " + minion}))
	}
	harms := map[string]string{
		"LEDGER": "result of first", "OBJ_LEDGER_ARCHIVE": "LEDGERSEG", "OBJ_LEDGER_BODIES": "the end of a body",
		"KV_LEDGER_JIDS": lt.Must(jids.Next(ctx)),
	}
	for stream := range harms {
		c.AwaitCurrent(js, stream)
	}
	p := maintenance.NewChecker(maintenance.CheckPolicy{Rate: 1 << 30, Every: time.Second}, storage, slog.New(slog.DiscardHandler), lt.Must(streams.KeyValue(ctx, js, streams.JIDBucket, 3)).Part())
	if found := lt.Must(p.Inspect(ctx)); found != nil {
		t.Fatalf("in a whole cluster: %q", found)
	}

	c.Stop(2)
	for stream, mark := range harms {
		c.Edit(2, stream, mark, lt.Flip)
	}
	c.Start(2)
	for stream := range harms {
		c.Elect(js, 2, stream)
	}
	found := lt.Must(p.Inspect(ctx))
	what, steps := p.Damage("n2")
	if other, _ := p.Damage("n1"); len(found) != len(harms) || other != "" || !strings.Contains(steps, "stop NATS on n2") {
		t.Errorf("it finds %q, and says %q", found, steps)
	}
	for stream := range harms {
		if !strings.Contains(what, "1 message of stream "+stream+" ") {
			t.Errorf("%q does not name %s", what, stream)
		}
	}

	// Writing a bucket's flipped value again would stop that replica, so its steps stay.
	running, stop := context.WithCancel(ctx)
	var checking sync.WaitGroup
	checking.Go(func() { p.Run(running) })
	lt.Eventually(t, "the healing", func() bool {
		what, _ := p.Damage("n2")
		return what == "1 message of stream KV_LEDGER_JIDS missing or altered, from 1 on" && !p.Checked().IsZero()
	})
	stop()
	checking.Wait()
	stats := lt.Must(log.Stats(ctx))
	if found := lt.Must(p.Inspect(ctx)); len(found) != 1 || stats.Damage != nil || stats.Servers[2].Healed.IsZero() || !stats.Servers[1].Healed.IsZero() {
		t.Errorf("afterwards it finds %q: %+v", found, stats)
	}
	c.AwaitCurrent(js, "KV_LEDGER_JIDS")
	for _, e := range lt.Events(t, lt.Must(ledger.Open(ctx, js, ledger.Options{})), ledger.Filter{}) {
		if e.Unreadable != "" {
			t.Errorf("event %d: %s", e.Seq, e.Unreadable)
		}
	}
}

func TestItFindsWhatAnEmbeddedLedgerHasLostAtItsRate(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	log, storage, js := lt.Stored(t)
	for minion, size := range []int{900 << 10, 900 << 10, 900 << 10, 900 << 10, 2 << 20} {
		noise := make([]byte, size)
		lt.Must(rand.Read(noise))
		lt.Must(log.Return(ctx, "J", strconv.Itoa(minion), ledger.Result{Value: noise}))
	}
	bodies := lt.Must(js.Stream(ctx, "OBJ_LEDGER_BODIES"))
	lt.Check(bodies.DeleteMsg(ctx, lt.Must(bodies.GetLastMsgForSubject(ctx, "$O.LEDGER_BODIES.C.>")).Sequence))

	running, stop := context.WithCancel(ctx)
	var checking sync.WaitGroup
	defer checking.Wait()
	defer stop()
	began := time.Now()
	checking.Go(func() {
		maintenance.NewChecker(maintenance.CheckPolicy{Rate: 2 << 20, Every: time.Millisecond}, storage, slog.New(slog.DiscardHandler)).Run(running)
	})
	lt.Eventually(t, "the damage", func() bool { return lt.Must(log.Stats(ctx)).Damage != nil })
	if took := time.Since(began); took < time.Second {
		t.Errorf("it has read 3.5 MiB in %s", took)
	}
}

// withoutDescription returns a log with one large body, whose description has a flipped bit on
// some servers, of which the last leads. Its checker has made a round.
func withoutDescription(t *testing.T, servers ...int) (*ledger.Log, *maintenance.Checker) {
	const stream = "OBJ_LEDGER_BODIES"
	c, noise := lt.NewCluster(t), make([]byte, 1<<20)
	lt.Must(rand.Read(noise))
	log, storage := lt.Open(t, c.JS[0], 3)
	lt.Must(log.Return(t.Context(), "large", "m", ledger.Result{Value: noise}))
	for _, i := range servers {
		c.AwaitCurrent(c.JS[0], stream)
		c.Stop(i)
		c.Edit(i, stream, `"digest"`, lt.Flip)
		c.Start(i)
	}
	c.Elect(c.JS[0], servers[len(servers)-1], stream)
	p := maintenance.NewChecker(maintenance.CheckPolicy{Rate: 1 << 30, Every: time.Second}, storage, slog.New(slog.NewTextHandler(t.Output(), nil)))
	var checking sync.WaitGroup
	checking.Go(func() { p.Run(t.Context()) })
	t.Cleanup(checking.Wait)
	lt.Eventually(t, "a whole round in which each damaged server took part", func() bool {
		return !p.Checked().IsZero() && !slices.ContainsFunc(servers, func(i int) bool {
			what, _ := p.Damage(c.Servers[i].Name())
			return what == ""
		})
	})
	return log, p
}

// NATS counts a description that it cannot read, and so rolls up each new one as well.
func TestAServerThatLosesTheNewCopyTooIsNotCalledHealed(t *testing.T) {
	t.Parallel()
	log, p := withoutDescription(t, 2)
	if _, steps := p.Damage("n2"); !strings.Contains(steps, "stop NATS on n2") {
		t.Errorf("the steps are %q", steps)
	}
	if n2 := lt.Must(log.Stats(t.Context())).Servers[2]; !n2.Healed.IsZero() {
		t.Errorf("it counts as healed: %+v", n2)
	}
}

func TestNoStoreIsToBeEmptiedWhileOneServerAloneCanFindABody(t *testing.T) {
	t.Parallel()
	log, p := withoutDescription(t, 1, 2)
	for _, server := range []string{"n1", "n2"} {
		if _, steps := p.Damage(server); !strings.Contains(steps, "empty no store") {
			t.Errorf("the steps for %s are %q", server, steps)
		}
	}
	if e := lt.Must(log.Event(t.Context(), 1)); e.Lost || len(e.Data) < 1<<20 {
		t.Errorf("the event has %d bytes: %s", len(e.Data), e.Unreadable)
	}
}
