package ledger_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	lt "jobledger/internal/testing/ledgertest"
	"jobledger/ledger"
)

func TestFilters(t *testing.T) {
	t.Parallel()
	log, js := lt.Log(t)
	for _, id := range []string{"a", "a.b", "*", ">"} {
		for _, minion := range []string{"m", "*"} {
			lt.Must(log.Return(t.Context(), id, minion, ledger.Result{}))
		}
	}
	for filter, want := range map[ledger.Filter][]uint64{
		{}:                      {1, 2, 3, 4, 5, 6, 7, 8},
		{JID: "a"}:              {1, 2},
		{JID: "*"}:              {5, 6},
		{JID: ">", Minion: "*"}: {8},
		{JID: "none"}:           nil,
		{Minion: "m"}:           {1, 3, 5, 7},
		{After: 2, Through: 4}:  {3, 4},
		{JID: ">", Through: 3}:  nil,
		{After: 8}:              nil,
	} {
		var got []uint64
		for _, e := range lt.Events(t, log, filter) {
			got = append(got, e.Seq)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%+v: %v, want %v", filter, got, want)
		}
	}
	if n := lt.Must(js.Stream(t.Context(), "LEDGER")).CachedInfo().State.Consumers; n != 0 {
		t.Errorf("%d consumers were left behind", n)
	}
}

func TestFollowUsesTheJobsFilterAndOutlastsItsConsumer(t *testing.T) {
	t.Parallel()
	log, js := lt.Log(t)
	stream := lt.Must(js.Stream(t.Context(), "LEDGER"))
	next, stop := iter.Pull2(log.Follow(t.Context(), ledger.Filter{JID: "a.b"}))
	defer stop()
	for i := range 2 {
		lt.Must(log.Return(t.Context(), "other", fmt.Sprint(i), ledger.Result{}))
		lt.Must(log.Return(t.Context(), "a.b", fmt.Sprint(i), ledger.Result{}))
		if e, err, _ := next(); err != nil || e.JID != "a.b" || e.Minion != fmt.Sprint(i) {
			t.Fatalf("got %+v, %v", e, err)
		}
		consumer := <-stream.ListConsumers(t.Context()).Info()
		if consumer.Config.FilterSubject != "job.a%2Eb.>" {
			t.Fatalf("filter %q", consumer.Config.FilterSubject)
		}
		lt.Check(stream.DeleteConsumer(t.Context(), consumer.Name))
	}
}

func TestDirectMessages(t *testing.T) {
	t.Parallel()
	log, js := lt.Log(t)
	lt.Must(js.Publish(t.Context(), "job.J.ret.m1", []byte(`{"jid":"K","id":"m2","return":NaN,"token":"t","_stamp":"2020-01-02T03:04:05.000006"}`)))
	e := lt.Events(t, log, ledger.Filter{JID: "J"})[0]
	if !e.Direct || e.JID != "J" || e.Minion != "m1" || e.Data.Get("token") == nil || len(e.ID) != 26 || e.Occurred.Year() != 2020 {
		t.Errorf("%+v", e)
	}
	if got := lt.Must(log.Append(t.Context(), record("return", "m1", `{"return":{"$float":"nan"}}`))); got.Outcome != ledger.Duplicate {
		t.Errorf("the same return by the library: %s", got.Outcome)
	}
}

func TestUnreadableEvents(t *testing.T) {
	t.Parallel()
	log, js := lt.Log(t)
	big := lt.Must(log.Return(t.Context(), "secret", "m", ledger.Result{Value: noise(2 << 20)}))
	genuine := lt.Must(lt.Must(js.Stream(t.Context(), "LEDGER")).GetMsg(t.Context(), big.Seq))
	with := func(pairs ...string) nats.Header {
		h := maps.Clone(genuine.Header)
		for pair := range slices.Chunk(append([]string{"Ledger-Body", ""}, pairs...), 2) {
			h.Set(pair[0], pair[1])
		}
		h.Del(jetstream.ExpectedLastSubjSeqHeader)
		return h
	}
	messages := map[string]*nats.Msg{
		"where a value should be": {Subject: "job.J.ret.m", Data: []byte("oops")},
		"must be a map":           {Subject: "job.J.new", Data: []byte("[]")},
		"nested too deeply":       {Subject: "job.J.new", Data: []byte(strings.Repeat("[", 5000))},
		"not the subject":         {Subject: "job.J.ret.web01.example.com", Data: []byte("{}")},
		"not an escaped id":       {Subject: "job.J.ret.%6D", Data: []byte("{}")},
		"claims format":           {Subject: "job.J.ret.m", Header: with("Ledger-Format", "2")},
		"Ledger-Occurred":         {Subject: "job.J.ret.m", Header: with("Ledger-Occurred", "now")},
		"decompress":              {Subject: "job.J.ret.m", Header: with("Ledger-Encoding", "zstd"), Data: []byte("not zstd")},
		"body is malformed":       {Subject: "job.J.ret.m", Header: with(), Data: []byte{0xdd, 0xff, 0xff, 0xff, 0xff}},
		"is not this event's":     {Subject: "job.J.ret.m", Header: with("Ledger-Body", "object"), Data: genuine.Data},
	}
	for says, msg := range messages {
		ack := lt.Must(js.PublishMsg(t.Context(), msg))
		if e := lt.Must(log.Event(t.Context(), ack.Sequence)); !strings.Contains(e.Unreadable, says) || e.Kind != "" || e.Data != nil || e.Lost {
			t.Errorf("got %q, want it to say %q", e.Unreadable, says)
		}
	}
	// Garbage on a subject does not keep the real return out.
	for _, want := range []ledger.Outcome{ledger.Stored, ledger.Duplicate} {
		if got := lt.Must(log.Return(t.Context(), "J", "m", ledger.Result{})); got.Outcome != want {
			t.Errorf("%s, want %s", got.Outcome, want)
		}
	}
}

func TestNonsenseStopsNoReader(t *testing.T) {
	t.Parallel()
	each(t, func(t *testing.T, log *ledger.Log, js jetstream.JetStream) {
		ours := []string{"1"}
		for i, m := range []*nats.Msg{
			{Header: nats.Header{"Ledger-Format": ours}, Data: []byte("no body of ours")},
			{Header: nats.Header{"Ledger-Format": ours, "Status": {"404"}}},
			{Header: nats.Header{"Ledger-Format": ours}},
			{Header: nats.Header{"Status": {"100"}}},
		} {
			m.Subject = fmt.Sprint("job.J.ret.", i)
			lt.Must(js.PublishMsg(t.Context(), m))
		}
		for m := range 10 {
			lt.Must(log.Return(t.Context(), "J", fmt.Sprint("m", m), ledger.Result{}))
		}
		want := lt.Events(t, log, ledger.Filter{})
		same(t, lt.Events(t, log, ledger.Filter{JID: "J"}), want)
		if len(want) != 14 || lt.Must(log.Stats(t.Context())).Damage != nil {
			t.Errorf("got %+v", want)
		}
	})
}

// failing makes a number of fetches from the store of large bodies time out.
type failing struct {
	jetstream.JetStream
	left *atomic.Int32
}

type failingStream struct {
	jetstream.Stream
	left *atomic.Int32
}

func (f failing) Stream(ctx context.Context, name string) (jetstream.Stream, error) {
	s, err := f.JetStream.Stream(ctx, name)
	if name == "OBJ_LEDGER_BODIES" && err == nil {
		s = failingStream{s, f.left}
	}
	return s, err
}

func (f failingStream) CreateConsumer(context.Context, jetstream.ConsumerConfig) (jetstream.Consumer, error) {
	return nil, nats.ErrTimeout
}

func (f failingStream) GetMsg(ctx context.Context, seq uint64, opts ...jetstream.GetMsgOpt) (*jetstream.RawStreamMsg, error) {
	if f.left.Add(-1) >= 0 {
		return nil, nats.ErrTimeout
	}
	return f.Stream.GetMsg(ctx, seq, opts...)
}

func TestAFailedFetchIsRetriedNotSetAside(t *testing.T) {
	t.Parallel()
	_, js := lt.Log(t)
	var failures atomic.Int32
	log := lt.Must(ledger.Open(t.Context(), failing{js, &failures}, ledger.Options{}))
	seq := lt.Must(log.Return(t.Context(), "J", "m", ledger.Result{Value: noise(2 << 20)})).Seq
	failures.Store(3)
	if e, err := log.Event(t.Context(), seq); !errors.Is(err, ledger.ErrUnavailable) {
		t.Fatalf("got %q, %v", e.Unreadable, err)
	}
	for e, err := range log.Follow(t.Context(), ledger.Filter{}) {
		if err != nil || e.Unreadable != "" || len(e.Data) < 2<<20 {
			t.Errorf("got %q, %v", e.Unreadable, err)
		}
		break
	}
}

func TestANewerFormatAsksForAnUpgrade(t *testing.T) {
	t.Parallel()
	log, js := lt.Log(t)
	cfg := lt.Must(js.Stream(t.Context(), "LEDGER")).CachedInfo().Config
	cfg.Metadata["ledger.format"] = "2"
	lt.Must(js.UpdateStream(t.Context(), cfg))
	lt.Must(js.PublishMsg(t.Context(), &nats.Msg{Subject: "job.J.new", Header: nats.Header{"Ledger-Format": {"2"}}}))
	lt.Must(js.PublishMsg(t.Context(), &nats.Msg{Subject: "job.J.novel", Header: nats.Header{"Ledger-Format": {"2"}}}))

	_, openErr := ledger.Open(t.Context(), js, ledger.Options{})
	_, knownErr := log.Event(t.Context(), 1)
	_, novelErr := log.Event(t.Context(), 2)
	_, headErr := log.Head(t.Context())
	for i, err := range []error{openErr, knownErr, novelErr, headErr} {
		if !errors.Is(err, ledger.ErrNewerFormat) {
			t.Errorf("%d: %v", i, err)
		}
	}
}

func TestReadsOnACluster(t *testing.T) {
	t.Parallel()
	c := lt.NewCluster(t)
	var logs []*ledger.Log
	for _, js := range c.JS {
		logs = append(logs, lt.Must(ledger.Open(t.Context(), js, ledger.Options{Replicas: 3})))
	}
	for i := range 60 {
		lt.Must(logs[i%3].Return(t.Context(), "J", fmt.Sprint(i), ledger.Result{}))
		if n := len(lt.Events(t, logs[(i+1)%3], ledger.Filter{JID: "J"})); n != i+1 {
			t.Fatalf("read %d of %d acknowledged returns", n, i+1)
		}
	}

	// A leader without its followers goes on answering, and must not be believed.
	name := lt.Must(c.JS[0].Stream(t.Context(), "LEDGER")).CachedInfo().Cluster.Leader
	var leader *ledger.Log
	for i, s := range c.Servers {
		if s.Name() == name {
			leader = logs[i]
		} else {
			s.Shutdown()
		}
	}
	if head, err := leader.Head(t.Context()); !errors.Is(err, ledger.ErrUnavailable) {
		t.Errorf("alone, it gives the head %d: %v", head, err)
	}
}
