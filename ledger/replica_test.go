package ledger_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"jobledger/internal/storage/streams"
	lt "jobledger/internal/testing/ledgertest"
	"jobledger/jid"
	"jobledger/ledger"
	"jobledger/subjects"
)

// longerHeader moves the start of a body, which NATS's checksum does not notice. The mark ends a subject.
func longerHeader(subject string) func([]byte, int) []byte {
	return func(content []byte, at int) []byte {
		content[at+len(subject)]++
		return content
	}
}

func TestADamagedLeaderIsNotBelieved(t *testing.T) {
	t.Parallel()
	ctx, c := t.Context(), lt.NewCluster(t)
	js := c.JS[0]
	log := lt.Must(ledger.Open(ctx, js, ledger.Options{Replicas: 3}))
	lt.Must(log.Return(ctx, "old", "m", ledger.Result{}))
	lt.Check(log.Archive(ctx, 1))
	lt.Must(log.Append(ctx, ledger.Record{Kind: subjects.NoCache, JID: "hidden"}))
	lt.Must(log.Return(ctx, "large", "m", ledger.Result{Value: append(noise(2<<20), "the end of a body"...)}))
	for m := range 30 {
		lt.Must(log.Return(ctx, "J", fmt.Sprint("m", m), ledger.Result{Value: fmt.Sprint("result ", m, ".")}))
	}
	filters := []ledger.Filter{{}, {JID: "J"}, {JID: "J", After: 10}, {JID: "old"}, {JID: "large"}}
	var want [][]ledger.Event
	for _, f := range filters {
		want = append(want, lt.Events(t, log, f))
	}

	harms := []struct {
		stream, mark string
		edit         func([]byte, int) []byte
	}{
		{"LEDGER", "result 12.", lt.Flip},
		{"LEDGER", "job.J.ret.m20", longerHeader("job.J.ret.m20")},
		{"LEDGER", "result 29.", lt.Flip},
		{"LEDGER", "job.hidden.nocache", lt.Flip},
		{"OBJ_LEDGER_ARCHIVE", "LEDGERSEG", lt.Flip},
		{"OBJ_LEDGER_BODIES", "the end of a body", lt.Flip},
		{"KV_LEDGER_ARCHIVE", "sha256", lt.Flip},
	}
	c.Stop(2)
	for _, h := range harms {
		c.Edit(2, h.stream, h.mark, h.edit)
	}
	c.Start(2)
	// Each log is new, and suspects nobody yet.
	misled := func() *ledger.Log {
		for _, h := range harms {
			c.Elect(js, 2, h.stream)
		}
		return reopen(t, js)
	}
	for i, f := range filters {
		log = misled()
		for range 4 {
			same(t, lt.Events(t, log, f), want[i])
		}
	}
	log = misled()
	if e := lt.Must(log.Event(ctx, lt.Must(log.Return(ctx, "hidden", "m", ledger.Result{Value: "secret"})).Seq)); e.Data.Get("return") != nil {
		t.Errorf("a nocache job has %s", e.Data)
	}
	log = misled()
	lt.Check(log.Archive(ctx, everything))
	same(t, lt.Events(t, reopen(t, js), ledger.Filter{Through: uint64(len(want[0]))}), want[0])
	if stats := lt.Must(log.Stats(ctx)); stats.Damage != nil || stats.LiveEvents != 0 {
		t.Errorf("%+v", stats)
	}
}

func TestWhatAServerThatIsDownMayHaveIsNotLost(t *testing.T) {
	t.Parallel()
	ctx, c := t.Context(), lt.NewCluster(t)
	log := lt.Must(ledger.Open(ctx, c.JS[0], ledger.Options{Replicas: 3}))
	for m := range 3 {
		lt.Must(log.Return(ctx, "J", fmt.Sprint(m), ledger.Result{Value: fmt.Sprint("result ", m)}))
	}
	want := lt.Events(t, log, ledger.Filter{})
	for i := range 3 {
		c.Stop(i)
	}
	for i := range 2 {
		c.Edit(i, "LEDGER", "result 1", lt.Flip)
		c.Start(i)
	}
	lt.Eventually(t, "a leader", func() bool {
		_, err := log.Head(ctx)
		return err == nil
	})
	for _, err := range log.Read(ctx, ledger.Filter{JID: "J"}) {
		if !errors.Is(err, ledger.ErrUnavailable) {
			t.Errorf("a read gives %v", err)
		}
	}
	if err := log.Archive(ctx, everything); !errors.Is(err, ledger.ErrUnavailable) {
		t.Errorf("archiving gives %v", err)
	}

	c.Start(2)
	c.AwaitCurrent(c.JS[0], "LEDGER")
	same(t, lt.Events(t, log, ledger.Filter{JID: "J"}), want)
	if stats := lt.Must(log.Stats(ctx)); stats.Damage != nil {
		t.Errorf("%+v", stats)
	}
}

// Unlike the embedded server's, these files are not mended at the start.
func TestADamagedMessageOnTheOnlyReplicaKeepsNoWriteOut(t *testing.T) {
	t.Parallel()
	ctx, c := t.Context(), lt.NewCluster(t)
	js := c.JS[0]
	log, jids := lt.Must(ledger.Open(ctx, js, ledger.Options{})), lt.Must(jid.Open(ctx, js, jid.Options{}))
	lt.Must(js.Publish(ctx, "job.J.ret.m", []byte(`{"return": "the first"}`)))
	for stream, mark := range map[string]string{"LEDGER": "the first", "KV_LEDGER_JIDS": lt.Must(jids.Next(ctx))} {
		i := int(lt.Must(streams.Info(ctx, js, stream)).Cluster.Leader[1] - '0')
		c.Stop(i)
		c.Edit(i, stream, mark, lt.Flip)
		c.Start(i)
		lt.Eventually(t, "the cluster", func() bool {
			_, err := streams.Info(ctx, js, stream)
			return err == nil && c.Servers[i].JetStreamIsCurrent()
		})
	}
	lt.Eventually(t, "a JID", func() bool {
		_, err := jids.Next(ctx)
		return err == nil
	})
	lt.Eventually(t, "the repeat", func() bool {
		got, err := log.Return(ctx, "J", "m", ledger.Result{Value: "the first"})
		return err == nil && got.Seq == 2
	})
}

// The leader does not name so many subjects, and so does not say which of them have a second message.
func TestAWideJobLacksNoRepeat(t *testing.T) {
	t.Parallel()
	ctx, c := t.Context(), lt.NewCluster(t)
	js := c.JS[0]
	lt.Must(ledger.Open(ctx, js, ledger.Options{Replicas: 3}))
	const minions = 4100
	for m := range minions {
		lt.Must(js.PublishAsync(fmt.Sprint("job.J.ret.m", m), []byte(`{"return":true}`), jetstream.WithStallWait(time.Minute)))
	}
	<-js.PublishAsyncComplete()
	lt.Must(js.Publish(ctx, "job.J.ret.m0", []byte(`{"return":"the repeat"}`)))
	lt.Must(js.Publish(ctx, "job.K.ret.m0", []byte(`{"return":true}`)))
	c.AwaitCurrent(js, "LEDGER")
	for _, i := range []int{1, 2} {
		c.Stop(i)
		c.Edit(i, "LEDGER", "the repeat", lt.Flip)
		c.Start(i)
		c.AwaitCurrent(js, "LEDGER")
	}
	for range 3 {
		c.Elect(js, 2, "LEDGER")
		if n := len(lt.Events(t, reopen(t, js), ledger.Filter{JID: "J"})); n != minions+1 {
			t.Fatalf("%d events", n)
		}
	}
}

// pointToNothing publishes a pointer without a seal, as a stranger or the first release would.
func pointToNothing(t *testing.T, js jetstream.JetStream, minion string) {
	lt.Must(js.PublishMsg(t.Context(), &nats.Msg{
		Subject: "job.J.ret." + minion, Data: lt.Must(ledger.ValueOf(map[string]any{"name": "none", "parts": 1, "sha256": make([]byte, 32)})),
		Header: nats.Header{"Ledger-Format": {"1"}, "Ledger-Id": {"01ARZ3NDEKTSV4RRFFQ69G5FAV"}, "Ledger-Occurred": {"2026-01-01T00:00:00Z"}, "Ledger-Body": {"object"}},
	}))
}

func TestAStrangersPointerStopsNoReaderWhileAServerIsDown(t *testing.T) {
	t.Parallel()
	ctx, c := t.Context(), lt.NewCluster(t)
	log := lt.Must(ledger.Open(ctx, c.JS[0], ledger.Options{Replicas: 3}))
	pointToNothing(t, c.JS[0], "archived")
	lt.Check(log.Archive(ctx, 1))
	pointToNothing(t, c.JS[0], "live")
	c.Stop(2)
	for seq := range uint64(2) {
		lt.Eventually(t, "the event", func() bool {
			e, err := log.Event(ctx, seq+1)
			return err == nil && e.Unreadable != "" && !e.Lost
		})
	}
}

func TestTheLossOfABodyFromBeforeSealsIsDamage(t *testing.T) {
	t.Parallel()
	ctx, js := t.Context(), lt.Embedded(t)
	lt.Must(js.CreateStream(ctx, jetstream.StreamConfig{Name: "LEDGER", Subjects: []string{"job.>", "topology.>", "ledger.>"}, Metadata: map[string]string{"ledger.id": "old"}}))
	pointToNothing(t, js, "before")
	reopen(t, js)
	pointToNothing(t, js, "after")
	if events := lt.Events(t, reopen(t, js), ledger.Filter{}); !events[0].Lost || events[1].Lost {
		t.Errorf("lost: %t before the upgrade, and %t after it", events[0].Lost, events[1].Lost)
	}
}
