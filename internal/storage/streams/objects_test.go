package streams_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"jobledger/internal/storage/streams"
	lt "jobledger/internal/testing/ledgertest"
)

// A cluster can lose a consumer in silence, and a list that waited for one would stop all archiving.
func TestAListNeedsNoConsumer(t *testing.T) {
	ctx, js := t.Context(), lt.Embedded(t)
	stream := lt.Must(js.CreateStream(ctx, jetstream.StreamConfig{
		Name: "OBJ_B", Subjects: []string{"$O.B.C.>", "$O.B.M.>"}, AllowRollup: true, MaxConsumers: 1,
	}))
	lt.Must(stream.CreateConsumer(ctx, jetstream.ConsumerConfig{Durable: "the-only-one"}))
	bucket := lt.Must(streams.OpenObjects(ctx, js, "B", 1))
	put := func(name, owner string) streams.ObjectRef { return lt.Must(bucket.Put(ctx, name, owner, []byte(name))) }
	check := func(want ...streams.ObjectRef) {
		t.Helper()
		if got := lt.Must(bucket.List(ctx, func(owner string) bool { return owner == "ours" })); !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
	check()
	first, _, last := put("a", "ours"), put("b", "theirs"), put("c", "ours")
	check(first, last)
	lt.Check(bucket.Delete(ctx, first))
	check(last)
}

// Between two leaders nobody listens, as here while the stream lacks its subjects.
func TestAPutThatMeetsNoLeaderAtFirstIsWhole(t *testing.T) {
	ctx, js, content := t.Context(), lt.Embedded(t), make([]byte, 2<<20+1)
	lt.Must(rand.Read(content))
	bucket := lt.Must(streams.OpenObjects(ctx, js, "B", 1))
	listening := lt.Must(js.Stream(ctx, "OBJ_B")).CachedInfo().Config
	deaf := listening
	deaf.Subjects = []string{"elsewhere"}
	lt.Must(js.UpdateStream(ctx, deaf))
	var election sync.WaitGroup
	defer election.Wait()
	election.Go(func() {
		time.Sleep(150 * time.Millisecond)
		lt.Must(js.UpdateStream(ctx, listening))
	})

	ref := lt.Must(bucket.Put(ctx, "a", "ours", content))
	if got, err := bucket.Get(ctx, ref); err != nil || !bytes.Equal(got, content) {
		t.Errorf("read back %d bytes: %v", len(got), err)
	}
	if got, err := lt.Must(js.ObjectStore(ctx, "B")).GetBytes(ctx, "a"); err != nil || !bytes.Equal(got, content) {
		t.Errorf("NATS's own client read back %d bytes: %v", len(got), err)
	}
}

// meddler runs a function after each message that is stored, whose error replaces the answer.
type meddler struct {
	jetstream.JetStream
	sent  int
	after func(sent int) error
}

func (m *meddler) PublishMsg(ctx context.Context, msg *nats.Msg, opts ...jetstream.PublishOpt) (*jetstream.PubAck, error) {
	ack, err := m.JetStream.PublishMsg(ctx, msg, opts...)
	if err != nil {
		return nil, err
	}
	m.sent++
	return ack, m.after(m.sent)
}

func TestAPutThatIsDisturbed(t *testing.T) {
	const messages = 5 // three chunks, of which two are equal, between two descriptions
	ctx, js, content := t.Context(), &meddler{JetStream: lt.Embedded(t)}, make([]byte, 1<<20+1)
	bucket := lt.Must(streams.OpenObjects(ctx, js, "B", 1))
	listed := func() []streams.ObjectRef {
		return lt.Must(bucket.List(ctx, func(owner string) bool { return owner == "ours" }))
	}
	put := func(after func(int) error) (streams.ObjectRef, error) {
		if left := lt.Must(bucket.Orphans(ctx, nil)); len(left) > 0 {
			t.Fatalf("the last put left %v", left)
		}
		js.sent, js.after = 0, after
		return bucket.Put(ctx, "a", "ours", content)
	}

	for at := 1; at < messages; at++ {
		if _, err := put(func(sent int) error {
			if sent != at {
				return nil
			}
			return bucket.Delete(ctx, listed()[0]) // as an erasure finds it, also after a crash here
		}); err == nil {
			t.Errorf("it succeeded, though deleted after message %d", at)
		}
	}
	ref, err := put(func(int) error { return nats.ErrTimeout })
	if err != nil || js.sent != messages || !bytes.Equal(lt.Must(bucket.Get(ctx, ref)), content) {
		t.Errorf("with every answer lost, %d messages were stored: %v", js.sent, err)
	}
}

func TestOneReplicaAloneGetsAnotherBlamedOnlyForWhatIsInUse(t *testing.T) {
	t.Parallel()
	ctx, c := t.Context(), lt.NewCluster(t)
	js := c.JS[0]
	bucket := lt.Must(streams.OpenObjects(ctx, js, "B", 3))
	lt.Must(js.Publish(ctx, "$O.B.C.gone", []byte("a leftover")))
	kept := lt.Must(bucket.Put(ctx, "kept", "owner", []byte("still needed")))
	lt.Must(bucket.Put(ctx, "whole", "owner", []byte("on all")))
	c.AwaitCurrent(js, "OBJ_B")
	c.Stop(1)
	c.Edit(1, "OBJ_B", "a leftover", lt.Flip)
	c.Edit(1, "OBJ_B", "still needed", lt.Flip)
	c.Start(1)

	check := func(absent []string, want ...string) {
		t.Helper()
		var found streams.Comparison
		lt.Eventually(t, "a comparison", func() bool {
			var err error
			found, err = bucket.Part(nil).Compare(ctx, streams.Unpaced)
			return err == nil && slices.Equal(found.Absent, absent)
		})
		if !slices.EqualFunc(found.Flaws, want, func(f streams.Flaw, nuid string) bool {
			return f.Subject == "$O.B.C."+nuid && slices.Equal(f.Faulty, []string{"n1"})
		}) {
			t.Errorf("without %v it finds %+v", absent, found.Flaws)
		}
	}
	check(nil, "gone", kept.NUID)
	// Now n0 may as well have failed to remove the leftover.
	c.Stop(2)
	check([]string{"n2"}, kept.NUID)
}
