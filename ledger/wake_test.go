package ledger_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	lt "jobledger/internal/testing/ledgertest"
	"jobledger/ledger"
	"jobledger/subjects"
)

// A sleeper is a cluster on which the replaced leader of one stream can wake.
type sleeper struct {
	jetstream.JetStream
	waking atomic.Pointer[waking]
}

// A waking lasts a moment from its first answer. The leader names one message as
// the last on any subject, or none, and denies all others.
type waking struct {
	stream string
	last   *jetstream.RawStreamMsg
	began  atomic.Pointer[time.Time]
}

func (s *sleeper) wake(stream string, last *jetstream.RawStreamMsg) *waking {
	w := &waking{stream: stream, last: last}
	s.waking.Store(w)
	return w
}

func (s *sleeper) awake(stream string) *waking {
	w := s.waking.Load()
	if w == nil || w.stream != stream {
		return nil
	} else if w.began.CompareAndSwap(nil, new(time.Now())) || time.Since(*w.began.Load()) < 100*time.Millisecond {
		return w
	}
	return nil
}

type sleepingStream struct {
	jetstream.Stream
	of *sleeper
}

func (s *sleeper) Stream(ctx context.Context, name string) (jetstream.Stream, error) {
	stream, err := s.JetStream.Stream(ctx, name)
	return sleepingStream{stream, s}, err
}

func (s sleepingStream) GetLastMsgForSubject(ctx context.Context, filter string) (*jetstream.RawStreamMsg, error) {
	if w := s.of.awake(s.CachedInfo().Config.Name); w == nil {
		return s.Stream.GetLastMsgForSubject(ctx, filter)
	} else if w.last != nil {
		return w.last, nil
	}
	return nil, jetstream.ErrMsgNotFound
}

func (s sleepingStream) GetMsg(ctx context.Context, seq uint64, opts ...jetstream.GetMsgOpt) (*jetstream.RawStreamMsg, error) {
	if s.of.awake(s.CachedInfo().Config.Name) != nil {
		return nil, jetstream.ErrMsgNotFound
	}
	return s.Stream.GetMsg(ctx, seq, opts...)
}

func TestAReplacedLeaderCutsNothingShort(t *testing.T) {
	t.Parallel() // it mostly waits
	ctx, js := t.Context(), lt.NewCluster(t).JS[0]
	other, s := lt.Must(ledger.Open(ctx, js, ledger.Options{Replicas: 3})), &sleeper{JetStream: js}
	log, stream := lt.Must(ledger.Open(ctx, s, ledger.Options{})), lt.Must(js.Stream(ctx, "LEDGER"))
	at := map[uint64]*jetstream.RawStreamMsg{}
	for i, id := range []string{"a", "b", "a", "a"} {
		seq := lt.Must(log.Return(ctx, id, fmt.Sprint(i), ledger.Result{})).Seq
		at[seq] = lt.Must(stream.GetMsg(ctx, seq))
	}
	read := func(w *waking, f ledger.Filter, want string) {
		t.Helper()
		f.JID = "a"
		got := ""
		for _, event := range lt.Events(t, log, f) {
			got += fmt.Sprint(event.Seq, " ")
		}
		s.waking.Store(nil)
		if got != want || w.began.Load() == nil {
			t.Errorf("%+v: got %q, want %q, with a waking at %v", f, got, want, w.began.Load())
		}
	}
	read(s.wake("LEDGER", nil), ledger.Filter{}, "1 3 4 ")
	read(s.wake("LEDGER", at[3]), ledger.Filter{}, "1 3 4 ")
	read(s.wake("LEDGER", at[1]), ledger.Filter{Through: 3}, "1 3 ")
	read(s.wake("LEDGER", at[3]), ledger.Filter{After: 1}, "3 4 ")
	lt.Check(other.Archive(ctx, 2))
	read(s.wake("KV_LEDGER_ARCHIVE", nil), ledger.Filter{}, "1 3 4 ")
	read(s.wake("LEDGER", at[3]), ledger.Filter{Minion: "3"}, "4 ")

	// The marker is another server's, and the leader that answers has not heard of it.
	lt.Must(other.Append(ctx, ledger.Record{Kind: subjects.NoCache, JID: "hidden"}))
	w := s.wake("LEDGER", nil)
	seq := lt.Must(log.Return(ctx, "hidden", "m", ledger.Result{Value: "secret"})).Seq
	if e := lt.Must(other.Event(ctx, seq)); e.Data.Get("return") != nil || w.began.Load() == nil {
		t.Errorf("a nocache job has %s, with a waking at %v", e.Data, w.began.Load())
	}

	lt.Must(log.Return(ctx, "secret", "m", ledger.Result{Value: noise(2 << 20)}))
	leaders := map[string]string{"ordered": "LEDGER", "rewritten": "OBJ_LEDGER_BODIES", "purged": "OBJ_LEDGER_ARCHIVE"}
	log.OnStep(func(step string) {
		if name, ok := leaders[step]; ok {
			s.wake(name, nil)
			delete(leaders, step)
		}
	})
	lt.Must(log.Remove(ctx, ledger.Removal{Kind: subjects.Erase, JIDs: []string{"secret"}, Reason: "a test"}))
	// An object has two subjects, and the archive has its manifest and two objects for each segment.
	strays := int(lt.Must(js.Stream(ctx, "OBJ_LEDGER_ARCHIVE")).CachedInfo().State.NumSubjects) - 2*(1+2*lt.Must(other.Stats(ctx)).Segments)
	if left := objectBytes(t, js, "LEDGER_BODIES"); len(left) > 0 || strays != 0 || len(leaders) > 0 {
		t.Errorf("%d bytes of the erased body are left, and %d subjects of old objects; these never woke: %v", len(left), strays, leaders)
	}
}
