package fleet_test

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"

	lt "jobledger/internal/testing/ledgertest"
	"jobledger/projections"
	"jobledger/projections/job"
	"jobledger/projections/states"
)

// The fleet is large enough for its minions to be read on several cores.
func TestAWideFleetAnswersOfThePastAsItDidThen(t *testing.T) {
	const size = 400
	f := setup(t)
	answers := func(ctx context.Context) string {
		minions, _, err := f.List(ctx, job.MinionQuery{Runs: 2}, nil)
		lt.Check(err)
		listed, _, err := states.List(ctx, f.Store, states.Query{Minions: func(string) bool { return true }})
		lt.Check(err)
		return string(lt.Must(json.Marshal([]any{minions, listed, lt.Must(f.Overview(ctx)), lt.Must(f.Causes(ctx, job.MinionQuery{}))})))
	}
	runs, then := []string{": a=true, b=true", ": a=false, b=true", ": a=idle, b=false", "b: b=true"}, map[uint64]string{}
	for at := range 3 {
		for i := range size {
			f.apply(fmt.Sprintf("m%03d", i), at, runs[(i+at)%len(runs)])
			if i == size-100 {
				then[lt.Must(f.log.Head(t.Context()))] = answers(t.Context())
			}
		}
		for seq, want := range then {
			if got := answers(projections.AsOf(t.Context(), seq)); got != want {
				t.Fatalf("after run %d, the answers at event %d are\n%.2000s, and were\n%.2000s", at, seq, got, want)
			}
		}
	}
	// The last runs leave nothing failing only where they were whole and passed.
	failing := f.list(job.MinionQuery{}, job.Failed)
	if all := f.list(job.MinionQuery{}); len(all) != size || all[size-1] != "m399" || len(failing) != 3*size/4 {
		t.Errorf("%d of %d minions are failing", len(failing), len(all))
	}
}
