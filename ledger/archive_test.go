package ledger_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"jobledger/internal/storage/format"
	"jobledger/internal/storage/streams"
	lt "jobledger/internal/testing/ledgertest"
	"jobledger/ledger"
	"jobledger/subjects"
)

const everything = math.MaxUint64

// reopen outlasts the elections that follow a server's restart.
func reopen(t *testing.T, js jetstream.JetStream) *ledger.Log {
	var log *ledger.Log
	var err error
	lt.Eventually(t, "the log", func() bool {
		log, err = ledger.Open(t.Context(), js, ledger.Options{})
		return !streams.Starting(err)
	})
	return lt.Must(log, err)
}

// fill writes three interleaved jobs, with a large body, a direct message and garbage.
func fill(t *testing.T, log *ledger.Log, js jetstream.JetStream) {
	for m := range 3 {
		for _, jid := range []string{"20260101120000000001", "secret", "other"} {
			lt.Must(log.Return(t.Context(), jid, fmt.Sprint(m), ledger.Result{Value: "of " + jid}))
		}
	}
	lt.Must(log.Return(t.Context(), "secret", "large", ledger.Result{Value: noise(2 << 20)}))
	lt.Must(log.Return(t.Context(), "other", "large", ledger.Result{Value: noise(2 << 20)}))
	lt.Must(js.Publish(t.Context(), "job.secret.ret.direct", []byte(`{"return": "of secret"}`)))
	lt.Must(js.Publish(t.Context(), "job.secret.nonsense", []byte("of secret")))
}

func same(t *testing.T, got, want []ledger.Event) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%d events differ from the %d there were", len(got), len(want))
	}
}

func objectBytes(t *testing.T, js jetstream.JetStream, bucket string) (all []byte) {
	stream := lt.Must(js.Stream(t.Context(), "OBJ_"+bucket))
	for seq := uint64(1); ; {
		m, err := stream.GetMsg(t.Context(), seq, jetstream.WithGetMsgSubject(">"))
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return all
		}
		lt.Check(err)
		all, seq = append(all, m.Data...), m.Sequence+1
	}
}

func TestReadersDoNotNoticeTheArchive(t *testing.T) {
	t.Parallel()
	each(t, func(t *testing.T, log *ledger.Log, js jetstream.JetStream) {
		fill(t, log, js)
		filters := []ledger.Filter{{}, {JID: "secret"}, {JID: "20260101120000000001"}, {JID: "none"}, {Minion: "1"}, {After: 3, Through: 8}, {JID: "other", After: 4}}
		var want [][]ledger.Event
		for _, f := range filters {
			want = append(want, lt.Events(t, log, f))
		}
		for _, through := range []uint64{4, 5, 10, everything} {
			lt.Check(log.Archive(t.Context(), through))
			stats := lt.Must(log.Stats(t.Context()))
			if stats.Archived != min(through, 13) || stats.LiveEvents != 13-stats.Archived || stats.Damage != nil || stats.Unfinished {
				t.Errorf("through %d: %+v", through, stats)
			}
			// Each log is new, and on a cluster takes a while to believe its leader.
			logs := make([]*ledger.Log, len(filters))
			var opening sync.WaitGroup
			for i := range logs {
				opening.Go(func() { logs[i] = reopen(t, js) })
			}
			opening.Wait()
			for i, f := range filters {
				same(t, lt.Events(t, logs[i], f), want[i])
			}
			for _, e := range want[0] {
				same(t, []ledger.Event{lt.Must(log.Event(t.Context(), e.Seq))}, []ledger.Event{e})
				if seq := lt.Must(log.SeqAt(t.Context(), e.Recorded)); seq != e.Seq {
					t.Errorf("at the time of event %d the log ended at %d", e.Seq, seq)
				}
			}
		}
	})
}

func TestRepeatsAcrossTheBoundary(t *testing.T) {
	t.Parallel()
	each(t, func(t *testing.T, log *ledger.Log, _ jetstream.JetStream) {
		lt.Must(log.Append(t.Context(), ledger.Record{Kind: subjects.NoCache, JID: "hidden"}))
		for i, step := range []struct {
			value any
			want  ledger.Outcome
		}{{1, ledger.Stored}, {1, ledger.Duplicate}, {2, ledger.Conflict}, {2, ledger.Duplicate}, {1, ledger.Duplicate}} {
			if got := lt.Must(log.Return(t.Context(), "J", "m", ledger.Result{Value: step.value})); got.Outcome != step.want {
				t.Errorf("step %d: %s, want %s", i, got.Outcome, step.want)
			}
			lt.Check(log.Archive(t.Context(), everything))
		}
		seq := lt.Must(log.Return(t.Context(), "hidden", "m", ledger.Result{Value: "secret"})).Seq
		if e := lt.Must(log.Event(t.Context(), seq)); e.Data.Get("return") != nil || seq != 4 {
			t.Errorf("event %d of a nocache job: %s", seq, e.Data)
		}
	})
}

// A removal that took a bad copy for a damaged segment would leave its job there for good.
func TestACopyThatDoesNotReadBackIsNoDamage(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	log, js := lt.Log(t)
	lt.Must(log.Return(ctx, "secret", "m", ledger.Result{Value: "of secret"}))
	lt.Check(log.Archive(ctx, everything))
	whole := lt.Must(js.Stream(ctx, "OBJ_LEDGER_ARCHIVE")).CachedInfo().Config
	astray := whole
	astray.SubjectTransform = &jetstream.SubjectTransformConfig{Source: "$O.LEDGER_ARCHIVE.C.*", Destination: "astray.{{wildcard(1)}}"}
	log.OnStep(func(name string) {
		if name == "committed" {
			lt.Must(js.UpdateStream(ctx, astray))
		}
	})
	_, err := log.Remove(ctx, ledger.Removal{Kind: subjects.Erase, JIDs: []string{"secret"}, Reason: "asked"})
	if stats := lt.Must(log.Stats(ctx)); !errors.Is(err, ledger.ErrUnavailable) || stats.Damage != nil || !stats.Unfinished {
		t.Errorf("%v, and then %+v", err, stats)
	}

	log.OnStep(func(string) {})
	lt.Must(js.UpdateStream(ctx, whole))
	lt.Check(log.Archive(ctx, 0))
	if e := lt.Must(log.Event(ctx, 1)); e.RemovedBy != 2 {
		t.Errorf("the next run leaves %+v", e)
	}
}

// A writer has found nothing in the archive, and its message is then held up.
func TestARepeatThatOutlastsThePurgeIsRefused(t *testing.T) {
	t.Parallel()
	ctx, js := t.Context(), lt.NewCluster(t).JS[1]
	log := lt.Must(ledger.Open(ctx, js, ledger.Options{Replicas: 3}))
	sent := lt.Must(js.Conn().SubscribeSync("job.>"))
	lt.Must(log.Return(ctx, "J", "m", ledger.Result{Value: 1}))
	held := lt.Must(sent.NextMsgWithContext(ctx))
	lt.Check(sent.Unsubscribe())
	lt.Check(log.Archive(ctx, everything))
	held.Reply = ""
	if ack := lt.Must(js.PublishMsg(ctx, held)); !ack.Duplicate || lt.Must(log.Head(ctx)) != 1 {
		t.Errorf("it was stored again: %+v", ack)
	}
}

// Row 15: https://github.com/saltstack/salt/issues/69037
func TestWritersReadersAndRivalArchiversAtOnce(t *testing.T) {
	t.Parallel()
	each(t, func(t *testing.T, log *ledger.Log, js jetstream.JetStream) {
		const total = 150
		ctx, stop := context.WithCancel(t.Context())
		var others, followers sync.WaitGroup
		defer others.Wait()
		defer stop()
		for _, archiver := range []*ledger.Log{log, reopen(t, js)} {
			others.Go(func() {
				for ctx.Err() == nil {
					lt.Check(archiver.Archive(t.Context(), everything))
				}
			})
		}
		for _, f := range []ledger.Filter{{}, {JID: "J"}} {
			followers.Go(func() {
				n := 0
				for e, err := range reopen(t, js).Follow(t.Context(), f) {
					if err != nil || e.Minion != fmt.Sprint(n) {
						t.Errorf("following %+v: return %d is %+v, %v", f, n, e, err)
						return
					}
					n++
					if n == total {
						return
					}
				}
			})
		}
		for m := range total {
			lt.Must(log.Return(t.Context(), "J", fmt.Sprint(m), ledger.Result{}))
			if m%10 == 0 {
				if got := len(lt.Events(t, log, ledger.Filter{JID: "J"})); got != m+1 {
					t.Errorf("read %d of %d returns", got, m+1)
				}
			}
		}
		followers.Wait()
		stop()
		others.Wait()
		if damage := lt.Must(reopen(t, js).Storage().CheckArchive(t.Context())); damage != nil || lt.Must(log.Stats(t.Context())).Damage != nil {
			t.Errorf("%v, %+v", damage, lt.Must(log.Stats(t.Context())))
		}
	})
}

func TestARemovalEndsThoughARivalAlwaysComesFirst(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	log, js := lt.Log(t)
	rival, races := reopen(t, js), 0
	lt.Must(log.Return(ctx, "secret", "m", ledger.Result{}))
	log.OnStep(func(string) {
		races++
		if races > 20 {
			t.Fatal("it starves")
		}
		jid := fmt.Sprint("old", races)
		lt.Must(rival.Return(ctx, jid, "m", ledger.Result{}))
		lt.Must(rival.Remove(ctx, ledger.Removal{Kind: subjects.Expire, JIDs: []string{jid}, Reason: "old"}))
		// Its next removal is then under way.
		crashAt(rival, 1, func() {
			lt.Must(rival.Remove(ctx, ledger.Removal{Kind: subjects.Expire, JIDs: []string{"next"}, Reason: "old"}))
		})
	})
	by := lt.Must(log.Remove(ctx, ledger.Removal{Kind: subjects.Erase, JIDs: []string{"secret"}, Reason: "a leak"}))
	if e := lt.Must(log.Event(ctx, 1)); e.RemovedBy != by {
		t.Errorf("it leaves %+v", e)
	}
}

func TestARemovalReportsDamageThatARivalHasPassedBy(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	log, js := lt.Log(t)
	lt.Must(log.Return(ctx, "secret", "m", ledger.Result{}))
	lt.Check(log.Archive(ctx, everything))
	objects := lt.Must(js.Stream(ctx, "OBJ_LEDGER_ARCHIVE"))
	for seq := range objects.CachedInfo().State.LastSeq {
		if m, err := objects.GetMsg(ctx, seq+1); err == nil && bytes.HasPrefix(m.Data, []byte("LEDGERSEG")) {
			lt.Check(objects.DeleteMsg(ctx, m.Sequence))
		}
	}

	log, rival := reopen(t, js), reopen(t, js)
	log.OnStep(func(step string) {
		if step == "ordered" {
			_ = rival.Archive(ctx, 0)
		}
	})
	_, err := log.Remove(ctx, ledger.Removal{Kind: subjects.Erase, JIDs: []string{"secret"}, Reason: "a leak"})
	if !errors.Is(err, ledger.ErrDamaged) || !strings.Contains(err.Error(), "may remain") {
		t.Errorf("it says %v", err)
	}
}

// crashAt stops work dead at its nth step, and reports whether it came so far.
func crashAt(log *ledger.Log, n int, work func()) (crashed bool) {
	log.OnStep(func(string) {
		n--
		if n == 0 {
			crashed = true
			runtime.Goexit()
		}
	})
	var done sync.WaitGroup
	done.Go(work)
	done.Wait()
	return crashed
}

func TestACrashAtAnyStepOfAnErasure(t *testing.T) {
	t.Parallel()
	for n, crashed := 1, true; crashed; n++ {
		log, js := lt.Log(t)
		fill(t, log, js)
		lt.Check(log.Archive(t.Context(), 5))
		before := lt.Events(t, log, ledger.Filter{})
		crashed = crashAt(log, n, func() {
			lt.Must(log.Remove(t.Context(), ledger.Removal{Kind: subjects.Erase, JIDs: []string{"secret"}, Reason: "a leak"}))
		})
		if !crashed && n < 6 {
			t.Fatalf("only %d steps", n)
		}

		log = reopen(t, js)
		for _, finished := range []bool{false, true} {
			after := lt.Events(t, log, ledger.Filter{})
			if len(after) != len(before)+1 {
				t.Fatalf("step %d: %d events", n, len(after))
			}
			for i, e := range before {
				erased := strings.HasPrefix(e.Subject, "job.secret.")
				if got := after[i]; got.Hash != e.Hash || got.Lost || erased && finished && got.RemovedBy != 14 || !erased && !reflect.DeepEqual(got, e) {
					t.Fatalf("step %d: event %d is %.200v", n, e.Seq, fmt.Sprint(got))
				}
			}
			lt.Check(log.Archive(t.Context(), 0))
		}
		if got := lt.Must(log.Return(t.Context(), "secret", "late", ledger.Result{Value: noise(2 << 20)})); got != (ledger.Receipt{Seq: 14, Outcome: ledger.Removed}) {
			t.Errorf("step %d: a straggler is %+v", n, got)
		}
		stats := lt.Must(log.Stats(t.Context()))
		segments := bytes.Count(objectBytes(t, js, "LEDGER_ARCHIVE"), []byte("LEDGERSEG"))
		if bodies := len(objectBytes(t, js, "LEDGER_BODIES")); bodies>>20 != 2 || segments != stats.Segments || stats.LiveEvents != 0 {
			t.Errorf("step %d: %d bytes of bodies and %d segments are left: %+v", n, bodies, segments, stats)
		}
	}
}

func TestRestore(t *testing.T) {
	t.Parallel()
	from, js := lt.Log(t)
	fill(t, from, js)
	lt.Must(from.Remove(t.Context(), ledger.Removal{Kind: subjects.Expire, JIDs: []string{"secret"}, Reason: "old"}))
	lt.Must(from.Return(t.Context(), "live", "m", ledger.Result{}))
	want := lt.Events(t, from, ledger.Filter{})
	same(t, lt.Events(t, lt.Must(ledger.OpenBackup(t.Context(), from.Storage().BackupFile)), ledger.Filter{}), want)

	each(t, func(t *testing.T, log *ledger.Log, js jetstream.JetStream) {
		refusal := errors.New("no")
		if err := log.Storage().Restore(t.Context(), from.Storage().BackupFile, func(m *format.Entry) error { return map[bool]error{true: refusal}[m == nil] }); !errors.Is(err, refusal) {
			t.Fatal(err)
		}
		// What that try left is used again if it is whole, and else replaced.
		bodies, stream := len(objectBytes(t, js, "LEDGER_BODIES")), lt.Must(js.Stream(t.Context(), "OBJ_LEDGER_BODIES"))
		lt.Check(stream.DeleteMsg(t.Context(), lt.Must(stream.GetLastMsgForSubject(t.Context(), "$O.LEDGER_BODIES.C.>")).Sequence))
		// The crash comes before the stream is told where to go on.
		if !crashAt(log, 1, func() {
			lt.Check(log.Storage().Restore(t.Context(), from.Storage().BackupFile, nil))
		}) {
			t.Fatal("no crash")
		}
		log = reopen(t, js)
		same(t, lt.Events(t, log, ledger.Filter{}), want)
		if got := len(objectBytes(t, js, "LEDGER_BODIES")); got != bodies {
			t.Errorf("the large bodies take %d bytes, and took %d", got, bodies)
		}
		for jid, receipt := range map[string]string{"live": "{15 duplicate false}", "secret": "{14 removed false}", "new": "{16 stored false}"} {
			if got := lt.Must(log.Return(t.Context(), jid, "m", ledger.Result{})); fmt.Sprint(got) != receipt {
				t.Errorf("%s: %+v", jid, got)
			}
		}
		if err := log.Storage().Restore(t.Context(), from.Storage().BackupFile, nil); !errors.Is(err, ledger.ErrInvalid) {
			t.Errorf("a second restore: %v", err)
		}
	})
}

func TestHolesAreYielded(t *testing.T) {
	t.Parallel()
	each(t, func(t *testing.T, log *ledger.Log, js jetstream.JetStream) {
		for m := range 6 {
			lt.Must(log.Return(t.Context(), "J", fmt.Sprint(m), ledger.Result{}))
		}
		for _, seq := range []uint64{1, 3, 4, 6} {
			lt.Check(lt.Must(js.Stream(t.Context(), "LEDGER")).DeleteMsg(t.Context(), seq))
		}
		for range 2 {
			var got string
			for _, e := range lt.Events(t, log, ledger.Filter{}) {
				got += fmt.Sprint(e.Seq, e.Lost, " ")
			}
			if stats := lt.Must(log.Stats(t.Context())); got != "1 true 2 false 3 true 4 true 5 false 6 true " || stats.Lost != 4 {
				t.Errorf("%s, %+v", got, stats)
			}
			lt.Check(log.Archive(t.Context(), everything))
		}
	})
}

func TestALostManifestSweepsNoSegment(t *testing.T) {
	t.Parallel()
	log, js := lt.Log(t)
	fill(t, log, js)
	lt.Check(log.Archive(t.Context(), 5))
	lt.Check(js.DeleteStream(t.Context(), "KV_LEDGER_ARCHIVE"))
	log = reopen(t, js)
	lt.Must(log.Return(t.Context(), "goes on", "m", ledger.Result{}))
	if err := log.Archive(t.Context(), everything); !errors.Is(err, ledger.ErrDamaged) || !bytes.Contains(objectBytes(t, js, "LEDGER_ARCHIVE"), []byte("LEDGERSEG")) {
		t.Errorf("archiving: %v", err)
	}
}

func TestALogThatOutlivesItsStreamsHarmsNoOther(t *testing.T) {
	t.Parallel()
	old, js := lt.Log(t)
	for _, minion := range []string{"a", "b", "c"} {
		lt.Must(old.Return(t.Context(), "J", minion, ledger.Result{}))
	}
	lt.Check(old.Archive(t.Context(), 3))
	for _, name := range []string{"LEDGER", "KV_LEDGER_ARCHIVE", "OBJ_LEDGER_ARCHIVE"} {
		lt.Check(js.DeleteStream(t.Context(), name))
	}
	fresh := lt.Must(ledger.Open(t.Context(), js, ledger.Options{}))
	lt.Must(fresh.Return(t.Context(), "K", "a", ledger.Result{}))

	_, err := old.Head(t.Context())
	if failed := old.Archive(t.Context(), 0); !errors.Is(err, ledger.ErrUnavailable) || !errors.Is(failed, ledger.ErrUnavailable) {
		t.Errorf("got %v and %v", err, failed)
	}
	if events := lt.Events(t, fresh, ledger.Filter{}); len(events) != 1 || events[0].JID != "K" {
		t.Errorf("the new log has %+v", events)
	}
}

func TestTheArchiveGainsWhatReturnsHaveInCommon(t *testing.T) {
	t.Parallel()
	log, js := lt.Log(t)
	common := bytes.Repeat(noise(4000), 3)
	for minion := range 50 {
		lt.Must(log.Return(t.Context(), "J", fmt.Sprint(minion), ledger.Result{Value: common}))
	}
	before, live := lt.Events(t, log, ledger.Filter{}), lt.Must(log.Stats(t.Context())).LiveBytes
	lt.Check(log.Archive(t.Context(), 50))
	same(t, lt.Events(t, log, ledger.Filter{}), before)
	if archived := len(objectBytes(t, js, "LEDGER_ARCHIVE")); live > 50*6000 || archived > 20_000 {
		t.Errorf("they took %d bytes in the stream, and take %d in the archive", live, archived)
	}
}

func TestACrashAtAnyStepOfARedaction(t *testing.T) {
	t.Parallel()
	order, secret := ledger.RedactOrder{Reason: "a leak", Value: "Plum-4-Harbour"}, []byte("Plum-4-Harbour")
	for n, crashed := 1, true; crashed; n++ {
		log, js := lt.Log(t)
		lt.Must(log.Return(t.Context(), "large", "m", ledger.Result{Value: slices.Concat(noise(2<<20), secret)}))
		lt.Check(log.Archive(t.Context(), 1))
		lt.Must(log.Return(t.Context(), "small", "m", ledger.Result{Value: secret}))
		before := lt.Events(t, log, ledger.Filter{})
		crashed = crashAt(log, n, func() { lt.Must(log.Redact(t.Context(), order, func(ledger.Redacted) {})) })
		if !crashed && n < 8 {
			t.Errorf("there are only %d steps", n)
		}
		log = reopen(t, js)
		lt.Must(log.Redact(t.Context(), order, func(ledger.Redacted) {}))
		for i, e := range lt.Events(t, log, ledger.Filter{Through: 2}) {
			if e.Hash != before[i].Hash || e.ID != before[i].ID || e.RedactedBy == 0 || len(e.Data) != len(before[i].Data)-4 {
				t.Errorf("after step %d, event %d has %d bytes and is redacted by %d", n, e.Seq, len(e.Data), e.RedactedBy)
			}
		}
		if bodies := objectBytes(t, js, "LEDGER_BODIES"); bytes.Contains(bodies, secret) {
			t.Errorf("after step %d, a large body has the secret", n)
		}
	}
}
