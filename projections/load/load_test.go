package load_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"jobledger/embedded"
	lt "jobledger/internal/testing/ledgertest"
	"jobledger/jid"
	"jobledger/ledger"
	"jobledger/projections"
	"jobledger/projections/load"
	"jobledger/subjects"
)

var views = projections.Options{Views: []projections.View{load.View}}

func Example() {
	ctx := context.Background()
	dir, _ := os.MkdirTemp("", "ledger")
	defer os.RemoveAll(dir)
	nats, err := embedded.Start(dir, embedded.Options{})
	if err != nil {
		log.Panic(err)
	}
	defer nats.Close()
	l, _ := ledger.Open(ctx, nats.JetStream(), ledger.Options{})
	store, _ := projections.Open(filepath.Join(dir, "views"), l, projections.Options{Views: []projections.View{load.View}})
	defer store.Close()

	_, _ = l.Publish(ctx, "J", ledger.Call{Fun: "test.ping", Minions: []string{"b"}})
	_, _ = l.Publish(ctx, "J", ledger.Call{Fun: "test.ping", Minions: []string{"a"}})
	asked, err := load.Get(ctx, l, store, "J")
	fmt.Println(asked.Data, asked.Minions, err)
	// Output: {"fun":"test.ping"} [a b] <nil>
}

func TestThePublishWinsInEitherOrder(t *testing.T) {
	log, _ := lt.Log(t)
	store := lt.Must(projections.Open(t.TempDir(), log, views))
	defer store.Close()
	const publish, ret = `{"fun":"f","tgt":"*","user":"alice"}`, `{"fun":"f","id":"m","return":1}`
	for jid, loads := range map[string][]string{"1": {publish, ret}, "2": {ret, publish}, "3": {publish, `{"fun":"g"}`}} {
		for _, data := range loads {
			lt.Must(log.Append(t.Context(), ledger.Record{Kind: subjects.Publish, JID: jid, Data: lt.JSON(data)}))
		}
		if got := lt.Must(load.Get(t.Context(), log, store, jid)); got.Data.String() != publish {
			t.Errorf("%s: %s", loads, got.Data)
		}
	}
	if _, err := load.Get(t.Context(), log, store, "4"); !errors.Is(err, ledger.ErrNotFound) {
		t.Error(err)
	}
}

func TestList(t *testing.T) {
	log, _ := lt.Log(t)
	store := lt.Must(projections.Open(t.TempDir(), log, views))
	defer store.Close()
	noon := time.Date(2026, 1, 1, 12, 0, 30, 0, time.UTC)
	for _, e := range []struct {
		jid, fun string
		after    time.Duration
	}{{"a", "f", 0}, {"b", "f", -time.Second}, {"c", "g", time.Hour}, {"d", "f", -time.Hour}, {"d", "f", time.Hour}, {"e", "f", 1}} {
		lt.Must(log.Append(t.Context(), ledger.Record{
			Kind: subjects.Return, JID: e.jid, Minion: e.after.String(), Occurred: noon.Add(e.after), Data: lt.JSON(`{"fun":"` + e.fun + `"}`),
		}))
	}
	for q, want := range map[load.Query][]string{
		{}:                                  {"e", "d", "c", "b", "a"},
		{ActiveSince: noon}:                 {"e", "d", "c", "a"},
		{ActiveSince: noon, ExceptFun: "g"}: {"e", "d", "a"},
	} {
		var got []string
		for q.Limit = 2; ; {
			page, next, err := load.List(t.Context(), store, q)
			lt.Check(err)
			for _, s := range page {
				got = append(got, s.JID)
			}
			q.Cursor = next
			if next == "" {
				break
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("%+v: %q", q, got)
		}
	}
}

func TestListFindsActiveJobsBelowManyIdleOnes(t *testing.T) {
	log, _ := lt.Log(t)
	store := lt.Must(projections.Open(t.TempDir(), log, views))
	defer store.Close()
	var records []ledger.Record
	var want []string
	now := time.Now()
	for i := 349; i >= 100; i-- {
		r := ledger.Record{Kind: subjects.Publish, JID: fmt.Sprint(i), Occurred: now.Add(-time.Hour), Data: lt.JSON(`{"fun":"f"}`)}
		if i%49 == 0 || i == 248 || i == 246 { // on both sides of the hundredth idle one
			r.Occurred, want = now, append(want, r.JID)
		}
		records = append(records, r)
	}
	lt.Must(log.AppendAll(t.Context(), records))
	page, _, err := load.List(t.Context(), store, load.Query{ActiveSince: now})
	var got []string
	for _, s := range page {
		got = append(got, s.JID)
	}
	if !slices.Equal(got, want) || err != nil {
		t.Errorf("got %q (%v), want %q", got, err, want)
	}
}

func TestAWrongClockNeitherKeepsAJobActiveNorHidesIt(t *testing.T) {
	log, _ := lt.Log(t)
	store := lt.Must(projections.Open(t.TempDir(), log, views))
	defer store.Close()
	began := time.Now().Truncate(time.Second)
	for id, year := range map[string]int{"20990101000000000000": 2099, jid.Format(began): 2001} {
		at := time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC)
		data := lt.JSON(fmt.Sprintf(`{"fun":"f","_stamp":%q}`, at.Format(time.RFC3339)))
		lt.Must(log.Append(t.Context(), ledger.Record{Kind: subjects.Return, JID: id, Minion: "m", Occurred: at, Data: data}))
	}
	for since, want := range map[time.Time]int{began: 2, began.Add(time.Hour): 0} {
		page, _, err := load.List(t.Context(), store, load.Query{ActiveSince: since})
		if len(page) != want || err != nil || slices.ContainsFunc(page, func(s load.Summary) bool { return time.Since(s.End).Abs() > time.Hour }) {
			t.Errorf("active since %s: %+v (%v)", since, page, err)
		}
	}
}
