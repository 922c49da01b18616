package ledger_test

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"jobledger/internal/encoding/msgpack"
	lt "jobledger/internal/testing/ledgertest"
	"jobledger/jid"
	"jobledger/ledger"
	"jobledger/subjects"
)

// each runs a test on an embedded server and on a cluster.
func each(t *testing.T, test func(*testing.T, *ledger.Log, jetstream.JetStream)) {
	t.Run("embedded", func(t *testing.T) {
		log, js := lt.Log(t)
		test(t, log, js)
	})
	t.Run("cluster", func(t *testing.T) {
		js := lt.NewCluster(t).JS[1]
		test(t, lt.Must(ledger.Open(t.Context(), js, ledger.Options{Replicas: 3})), js)
	})
}

func record(kind subjects.Kind, minion, data string) ledger.Record {
	return ledger.Record{Kind: kind, JID: "J", Minion: minion, Data: lt.JSON(data)}
}

func TestEveryWriteIsSafeToRepeat(t *testing.T) {
	t.Parallel()
	const publish, ret, expect = subjects.Publish, subjects.Return, subjects.Expect
	steps := []struct {
		record  ledger.Record
		outcome ledger.Outcome
	}{
		{record(ret, "m1", `{"return":{"a":1,"b":2},"retcode":0,"success":true,"_stamp":"x"}`), ledger.Stored},
		{record(ret, "m1", `{"return":{"b":2,"a":1},"cmd":"_return","out":"nested","_stamp":"y"}`), ledger.Duplicate},
		{record(ret, "m1", `{"return":{"a":1,"b":2},"retcode":1}`), ledger.Conflict},
		{record(ret, "m1", `{"return":{"a":1.0,"b":2}}`), ledger.Conflict},
		{record(publish, "", `{"id":"m2","return":true}`), ledger.Stored},
		{record(ret, "m2", `{"return":true}`), ledger.Duplicate},
		{record(publish, "", `{"fun":"f","arg":[],"tgt":"*","minions":["m1","m2"]}`), ledger.Stored},
		{record(publish, "", `{"fun":"f","tgt":"*","minions":["m2","m1"],"timeout":3}`), ledger.Duplicate},
		{record(publish, "", `{"fun":"f","tgt":"*","minions":["m3"]}`), ledger.Stored},
		{record(publish, "", `{"fun":"g","tgt":"*","minions":["m1"]}`), ledger.Conflict},
		{record(expect, "", `{"minions":["m4"],"syndic":"s1"}`), ledger.Stored},
		{record(expect, "", `{"minions":["m4"],"syndic":"s2"}`), ledger.Stored},
		{record(ret, "salt", `{"return":{"fun":"runner.x","return":1,"_stamp":"x"}}`), ledger.Stored},
		{record(ret, "salt", `{"return":{"fun":"runner.x","return":1,"_stamp":"y"}}`), ledger.Duplicate},
	}
	each(t, func(t *testing.T, log *ledger.Log, _ jetstream.JetStream) {
		var seqs []uint64
		for i, step := range steps {
			got := lt.Must(log.Append(t.Context(), step.record))
			seqs = append(seqs, got.Seq)
			if got.Outcome != step.outcome {
				t.Errorf("step %d: %s, want %s", i, got.Outcome, step.outcome)
			}
		}
		for i, step := range steps {
			if got := lt.Must(log.Append(t.Context(), step.record)); got != (ledger.Receipt{Seq: seqs[i], Outcome: ledger.Duplicate}) {
				t.Errorf("step %d again: %+v", i, got)
			}
		}
		if head := lt.Must(log.Head(t.Context())); head != 10 {
			t.Errorf("the log has %d events, want 10", head)
		}
	})
}

func TestRacingRepeatsCountOnce(t *testing.T) {
	t.Parallel()
	each(t, func(t *testing.T, log *ledger.Log, _ jetstream.JetStream) {
		var writers sync.WaitGroup
		for w := range 8 {
			writers.Go(func() {
				for m := range 20 {
					lt.Must(log.Return(t.Context(), "J", fmt.Sprint(m), ledger.Result{Value: w % 2}))
				}
			})
		}
		writers.Wait()
		if n := len(lt.Events(t, log, ledger.Filter{})); n != 40 {
			t.Errorf("%d events, want a return and a conflict for each of 20 minions", n)
		}
	})
}

func TestLongestIDs(t *testing.T) {
	t.Parallel()
	each(t, func(t *testing.T, log *ledger.Log, _ jetstream.JetStream) {
		for _, piece := range []string{"*", "\xff", "a", "/"} {
			id := strings.Repeat(piece, subjects.MaxID)
			for value := range 2 {
				r := ledger.Record{Kind: subjects.Return, JID: id, Minion: id, Origin: id, Data: lt.JSON(fmt.Sprintf(`{"return":%d}`, value))}
				lt.Must(log.Append(t.Context(), r))
			}
			events := lt.Events(t, log, ledger.Filter{JID: id, Minion: id})
			if len(events) != 2 || events[1].JID != id || events[1].Minion != id || events[1].Origin != id {
				t.Errorf("ids of %q came back changed", piece)
			}
		}
	})
}

func noise(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.Read(b)
	return b
}

func TestLargeBodies(t *testing.T) {
	t.Parallel()
	each(t, func(t *testing.T, log *ledger.Log, js jetstream.JetStream) {
		for i, size := range []int{1<<20 - 9000, 1<<20 - 100, 1<<20 + 1, 9 << 20} {
			value, id := noise(size), fmt.Sprint(i)
			for _, want := range []ledger.Outcome{ledger.Stored, ledger.Duplicate} {
				if got := lt.Must(log.Return(t.Context(), id, "m", ledger.Result{Value: value})); got.Outcome != want {
					t.Errorf("%d bytes: %s, want %s", size, got.Outcome, want)
				}
			}
			var got []byte
			lt.Check(lt.Events(t, log, ledger.Filter{JID: id})[0].Data.Get("return").Decode(&got))
			if !bytes.Equal(got, value) {
				t.Errorf("%d bytes came back changed", size)
			}
		}
		objects := lt.Must(lt.Must(js.ObjectStore(t.Context(), "LEDGER_BODIES")).List(t.Context()))
		if len(objects) != 4 {
			t.Errorf("%d objects, want 4: the repeats must leave none", len(objects))
		}
	})
}

func TestCompressedBodiesAreReadInOrder(t *testing.T) {
	t.Parallel()
	log, _ := lt.Log(t)
	var want []string
	for i := range 60 {
		want = append(want, strings.Repeat(fmt.Sprint(i, " "), 1+i%3*5000)) // two in three are compressed
		lt.Must(log.Return(t.Context(), "1", fmt.Sprint("m", i), ledger.Result{Value: want[i]}))
	}
	for _, most := range []int{2, 60} { // a reader may leave in the middle of what has arrived
		var got []string
		for e, err := range log.Read(t.Context(), ledger.Filter{JID: "1"}) {
			lt.Check(err)
			got = append(got, msgpack.Text(e.Data.Get("return")))
			if len(got) == most {
				break
			}
		}
		if !slices.Equal(got, want[:most]) {
			t.Errorf("the first %d came back changed", most)
		}
	}
}

func TestRefusals(t *testing.T) {
	t.Parallel()
	log, _ := lt.Log(t)
	long := strings.Repeat("x", subjects.MaxID+1)
	nested := func(n int) string { return `{"return":` + strings.Repeat("[", n) + strings.Repeat("]", n) + "}" }
	lt.Must(log.Append(t.Context(), record(subjects.Return, "deep", nested(ledger.MaxDepth))))
	for _, c := range []struct {
		record ledger.Record
		want   error
		says   string
	}{
		{record(subjects.Return, "m", nested(ledger.MaxDepth+1)), ledger.ErrLimit, "1000 levels"},
		{record(subjects.Return, long, `{}`), ledger.ErrLimit, "1024"},
		{record(subjects.Publish, "", `{"minions":["`+long+`"]}`), ledger.ErrLimit, "1024"},
		{ledger.Record{Kind: subjects.Publish, JID: long, Data: lt.JSON(`{}`)}, ledger.ErrLimit, "1024"},
		{ledger.Record{Kind: subjects.Publish, JID: "J", Data: make([]byte, ledger.MaxData+1)}, ledger.ErrLimit, "256 MiB"},
		{ledger.Record{Kind: subjects.Publish, JID: "J", Data: []byte{0x81, 0xa5}}, ledger.ErrInvalid, "malformed"},
		{ledger.Record{Kind: subjects.Publish, Data: lt.JSON(`{}`)}, ledger.ErrInvalid, "JID is empty"},
		{ledger.Record{Kind: subjects.NoCache, JID: "J", Occurred: time.Unix(1<<40, 0)}, ledger.ErrInvalid, "year"},
		{record(subjects.Return, "", `{}`), ledger.ErrInvalid, "minion id is empty"},
		{record(subjects.Return, "m", `[]`), ledger.ErrInvalid, "must be a map"},
		{record(subjects.Publish, "m", `{}`), ledger.ErrInvalid, "only a return"},
		{record(subjects.Publish, "", `{"minions":"m1"}`), ledger.ErrInvalid, "list of strings"},
		{record(subjects.Publish, "", `{"return":1}`), ledger.ErrInvalid, "minion's return"},
		{record("other", "", `{}`), ledger.ErrInvalid, "kind"},
	} {
		if _, err := log.Append(t.Context(), c.record); !errors.Is(err, c.want) || !strings.Contains(err.Error(), c.says) {
			t.Errorf("got %v, want %v saying %q", err, c.want, c.says)
		}
	}
	if events := lt.Events(t, log, ledger.Filter{}); len(events) != 1 || events[0].Data.String() != nested(ledger.MaxDepth) {
		t.Errorf("the log has %d events, want the one that was accepted", len(events))
	}
}

func TestCredentialsAreRemoved(t *testing.T) {
	t.Parallel()
	log, _ := lt.Log(t)
	lt.Must(log.Append(t.Context(), record(subjects.Publish, "",
		`{"fun":"f","key":"k","token":"t","kwargs":{"username":"alice","password":"p","token":"t","key":"k"},"arg":[{"key":"mine"}]}`)))
	e := lt.Events(t, log, ledger.Filter{})[0]
	if want := `{"fun":"f","kwargs":{"username":"alice"},"arg":[{"key":"mine"}]}`; e.Data.String() != want {
		t.Errorf("stored %s", e.Data)
	}
	if want := []string{"key", "token", "kwargs.password", "kwargs.token", "kwargs.key"}; !slices.Equal(e.Redacted, want) {
		t.Errorf("redacted %q", e.Redacted)
	}
}

// Neither the subject nor a header may confirm a guess at a body.
func TestEqualRecordsLookDifferentInEachLedger(t *testing.T) {
	t.Parallel()
	var stored [2][]*jetstream.RawStreamMsg
	for i := range stored {
		log, js := lt.Log(t)
		for value := range 2 {
			receipt := lt.Must(log.Return(t.Context(), "J", "m", ledger.Result{Value: value}))
			stored[i] = append(stored[i], lt.Must(lt.Must(js.Stream(t.Context(), "LEDGER")).GetMsg(t.Context(), receipt.Seq)))
		}
	}
	if a, b := stored[0][1], stored[1][1]; a.Subject == b.Subject || bytes.Equal(a.Data, b.Data) || a.Header.Get("Nats-Msg-Id") != "" {
		t.Errorf("%s and %s share a digest", a.Subject, b.Subject)
	}
}

func TestOpen(t *testing.T) {
	t.Parallel()
	log, js := lt.Log(t)
	lt.Must(jid.Open(t.Context(), js, jid.Options{}))
	lt.Must(ledger.Open(t.Context(), js, ledger.Options{}))
	if head := lt.Must(log.Head(t.Context())); head != 0 {
		t.Errorf("opening appended %d events", head)
	}
	count := 0
	for info := range js.ListStreams(t.Context()).Info() {
		count++
		if info.Config.AllowDirect || info.Config.Storage != jetstream.FileStorage {
			t.Errorf("%s: %+v", info.Config.Name, info.Config)
		}
	}
	if count != 5 {
		t.Errorf("%d streams", count)
	}

	cfg := lt.Must(js.Stream(t.Context(), "LEDGER")).CachedInfo().Config
	cfg.MaxAge = time.Hour
	lt.Must(js.UpdateStream(t.Context(), cfg))
	if _, err := ledger.Open(t.Context(), js, ledger.Options{}); err == nil || !strings.Contains(err.Error(), "max_age") {
		t.Errorf("a stream that expires events: %v", err)
	}
}

func TestTokenRunnersKeepNoCredentials(t *testing.T) {
	t.Parallel()
	log, _ := lt.Log(t)
	lt.Must(log.Append(t.Context(), record(subjects.Publish, "", `{"fun":"runner.auth.del_token","arg":["SECRET"]}`)))
	lt.Must(log.Append(t.Context(), record(subjects.Return, "master",
		`{"return":{"fun":"runner.auth.mk_token","fun_args":[{"password":"SECRET"}],"return":{"name":"alice","token":"SECRET"}}}`)))
	var got string
	for _, e := range lt.Events(t, log, ledger.Filter{}) {
		got += fmt.Sprint(e.Data, e.Redacted)
	}
	if want := `{"fun":"runner.auth.del_token"} [arg]` +
		`{"return":{"fun":"runner.auth.mk_token","return":{"name":"alice"}}} [return.fun_args return.return.token]`; got != want {
		t.Errorf("got %s", got)
	}
}

func TestCredentialsAreRemovedUnderARepeatedKey(t *testing.T) {
	t.Parallel()
	log, _ := lt.Log(t)
	lt.Must(log.Append(t.Context(), record(subjects.Publish, "", `{"kwargs":{},"kwargs":{"password":"p"}}`)))
	if got := lt.Events(t, log, ledger.Filter{})[0].Data.String(); got != `{"kwargs":{},"kwargs":{}}` {
		t.Errorf("stored %s", got)
	}
}
