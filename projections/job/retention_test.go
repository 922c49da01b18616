package job_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	lt "jobledger/internal/testing/ledgertest"
	"jobledger/projections"
	"jobledger/projections/job"
)

func TestWideJobsExpireFewAtATime(t *testing.T) {
	t.Parallel()
	lt.Slow(t)
	f := setup(t)
	var minions strings.Builder
	for i := range 33_000 {
		fmt.Fprintf(&minions, `"%d",`, i)
	}
	f.send("old", `ret.m {}`)
	all := `{"minions":[` + minions.String() + `"m"]}`
	f.send("wide", "new "+all, "missing "+all)
	f.send("new", `ret.m {}`)
	var pages [][]string
	for page := (projections.Page{Limit: 10}); pages == nil || page.Cursor != ""; {
		jids, next, err := job.Expired(f.Context(), f.store, []job.RetentionRule{{Fun: "*", Keep: time.Hour}}, 0, time.Now().Add(2*time.Hour), page)
		pages, page.Cursor = append(pages, lt.Must(jids, err)), next
	}
	if fmt.Sprint(pages) != "[[new wide] [old]]" {
		t.Errorf("the pages are %q", pages)
	}
}
