package result

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestAnIndexAnswersAsItsReportDoes(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	some := func(kind string) string { return fmt.Sprintf("%*s%d", MarkWidth-1, kind, random.IntN(6)) }
	finding := func() Finding {
		return Finding{State: []string{"plain", Masked}[random.IntN(2)], Mark: some("state"), Alias: some("alias"), Kin: some("kin"), Place: random.Int(), Blocked: random.IntN(2) == 0}
	}
	for range 500 {
		marks := []string{some("state"), some("state"), some("alias"), some("kin")}
		slices.Sort(marks)
		r := &Report{
			Skeleton: strings.Join(marks, ""), Complete: random.IntN(2) == 0, Idle: []string{some("state")}, Skipped: []string{some("state")},
			Failures: []Finding{finding(), finding(), finding(), finding()}, Drifted: []Finding{finding()},
		}
		index := r.Index()
		for range 10 {
			f := finding()
			answers := func(r *Report) [5]any {
				own, failed := r.Failure(f)
				return [5]any{own, failed, r.Covers(f), r.Settles(f), r.Passes(f)}
			}
			if got, want := answers(index.About(f)), answers(r); got != want {
				t.Fatalf("%+v in %+v: got %v, want %v", f, r, got, want)
			}
		}
	}
}
