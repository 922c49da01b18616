package projections_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	lt "jobledger/internal/testing/ledgertest"
	"jobledger/ledger"
	"jobledger/projections"
)

// One event writes more than a draft holds, and the next reads, scans and deletes among that.
func TestAFoldSeesItsOwnWrites(t *testing.T) {
	t.Parallel()
	const count = 40
	key, filler := func(i int) string { return fmt.Sprintf("k%02d", i) }, strings.Repeat("x", 1<<19)
	view := projections.View{Name: "large", Fold: func(rows *projections.Rows, e ledger.Event) {
		for i := range count {
			var old string
			rows.Get(key(i), &old)
			if e.Seq == 1 || i%2 == 0 {
				rows.Put(key(i), fmt.Sprint(len(old), filler))
			} else {
				rows.Delete(key(i))
			}
		}
		rows.Put("seen", len(slices.Collect(rows.Ascend("k", ""))))
	}}
	log, _ := lt.Log(t)
	store := lt.Must(projections.Open(t.TempDir(), log, projections.Options{Views: []projections.View{view}}))
	defer store.Close()
	for _, minion := range []string{"a", "b"} {
		lt.Must(log.Return(t.Context(), "J", minion, ledger.Result{}))
	}
	lt.Check(store.Read(t.Context(), view, func(rows *projections.Rows) {
		var seen int
		rows.Get("seen", &seen)
		if seen != count/2 {
			t.Errorf("the fold's scan saw %d rows", seen)
		}
		for i := range count {
			var value string
			if found := rows.Get(key(i), &value); found != (i%2 == 0) || found && value != fmt.Sprint(len(filler)+1, filler) {
				t.Errorf("%s is %.10q", key(i), value)
			}
		}
	}))
}
