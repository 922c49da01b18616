package history_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"jobledger/internal/history"
	lt "jobledger/internal/testing/ledgertest"
	"jobledger/ledger"
	"jobledger/projections"
	"jobledger/projections/job"
	"jobledger/subjects"
)

func TestASearchGoesByTimeWhateverTheOrderOfTheLog(t *testing.T) {
	t.Parallel()
	ctx, js, start := t.Context(), lt.Embedded(t), time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
	log, storage := lt.Open(t, js, 0)
	store := lt.Must(projections.Open(t.TempDir(), log, projections.Options{Views: []projections.View{job.View, history.BlocksView}}))
	t.Cleanup(func() { lt.Check(store.Close()) })

	// Recent jobs come first, then an import of older ones in no order, and then many at one instant.
	var records []ledger.Record
	for i, minute := range slices.Concat([]int{900, 901, 902}, rand.New(rand.NewPCG(1, 1)).Perm(600), make([]int, 300)) {
		text := map[bool]string{true: "a Needle", false: "hay"}[i%10 == 0]
		if i == 10 {
			text = strings.Repeat("too large for a message\n", 100_000) + text
		}
		data := lt.Must(ledger.ValueOf(map[string]any{"fun": "cmd.run", "return": text}))
		records = append(records, ledger.Record{Kind: subjects.Return, JID: fmt.Sprint("j", i/50), Minion: fmt.Sprint("m", i), Occurred: start.Add(time.Duration(minute) * time.Minute), Data: data})
	}
	lt.Must(log.AppendAll(ctx, records[:500]))
	lt.Check(storage.Archive(ctx, 500))
	lt.Must(log.AppendAll(ctx, records[500:]))
	lt.Must(js.Publish(ctx, "job.direct.ret.m", []byte(`{"return": "a \u004eeedle"}`)))

	search := func(q history.Search) (hits []history.Hit) {
		for q.Text, q.Through = "NEEDLE", lt.Must(log.Head(ctx)); ; {
			page := lt.Must(q.Run(ctx, storage, store))
			hits, q.Cursor = append(hits, page.Items...), page.Next
			if page.Next == "" {
				return hits
			}
		}
	}
	all := search(history.Search{Page: projections.Page{Limit: 1000}})
	if len(all) != 92 || !slices.IsSortedFunc(all, func(a, b history.Hit) int { return b.Time.Compare(a.Time) }) || slices.ContainsFunc(all, func(h history.Hit) bool { return h.Excerpt != "a Needle" }) {
		t.Fatalf("%d hits: %v", len(all), all)
	}
	same := func(a, b history.Hit) bool { return a.Seq == b.Seq }
	if paged := search(history.Search{Page: projections.Page{Limit: 7}}); !slices.EqualFunc(paged, all, same) {
		t.Errorf("in pages there are %d", len(paged))
	}
	q := history.Search{Page: projections.Page{Limit: 7}, Since: all[20].Time, Until: all[5].Time}
	if period := search(q); !slices.EqualFunc(period, all[6:21], same) {
		t.Errorf("the period has %v", period)
	}
}
