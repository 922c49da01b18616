package event_test

import (
	"sync"
	"testing"

	"jobledger/internal/event"
	"jobledger/internal/result"
	lt "jobledger/internal/testing/ledgertest"
	"jobledger/subjects"
)

func TestCopiesShareOneDecoding(t *testing.T) {
	t.Parallel()
	r := event.Record{Kind: subjects.Return, Data: lt.JSON(`{"return":{"a_|-b_|-c_|-d":{"result":false}}}`)}.Decoded()
	var states [8]*result.StateResult
	var all sync.WaitGroup
	for i := range states {
		all.Go(func() { states[i] = event.Event{Record: r}.Payload().Judge().Run[0] })
	}
	all.Wait()
	for _, s := range states {
		if s != states[0] || s.Verdict != result.Failed {
			t.Errorf("%p is %+v, and the first is at %p", s, s, states[0])
		}
	}
}

func TestADecodingIsNeverStale(t *testing.T) {
	t.Parallel()
	decoded := event.Record{Kind: subjects.Publish, Data: lt.JSON(`{"arg":[1],"fun_args":[2]}`)}.Decoded()
	for want, edit := range map[string]func(*event.Record){
		"[1]":  func(*event.Record) {},
		"[2]":  func(r *event.Record) { r.Kind = subjects.Return },
		"[3]":  func(r *event.Record) { r.Data = lt.JSON(`{"arg":[3],"fun_args":[2]}`) },
		"null": func(r *event.Record) { r.Data = r.Data[:0] },
	} {
		r := decoded
		edit(&r)
		if got := r.Payload().Args.String(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
