package fleet_test

import (
	"fmt"
	"strings"
	"testing"

	"jobledger/internal/api"
	"jobledger/internal/fleet"
	lt "jobledger/internal/testing/ledgertest"
	"jobledger/subjects"
)

func TestWhatDiffers(t *testing.T) {
	f := setup(t)
	// A run is its arguments, and then its states as id/name=result.
	add := func(n int, minion, run string) {
		args, states, _ := strings.Cut(run, ":")
		var entries []string
		for i, state := range strings.Fields(states) {
			key, result, _ := strings.Cut(state, "=")
			id, name, _ := strings.Cut(key, "/")
			entries = append(entries, fmt.Sprintf(`"cmd_|-%s_|-%s_|-run":{"result":%s,"__run_num__":%d}`, id, name, result, i))
		}
		f.add(subjects.Return, n, minion, fmt.Sprintf(`{"fun":"state.apply","fun_args":[%s],"return":{%s}}`, args, strings.Join(entries, ",")))
	}
	for i, c := range []struct{ before, after, want string }{
		{": a=true b=true", ": b=true c=true", "[came c went a]"},
		{": a/one=true", ": a/two=false", "[broke a]"},
		{": a=true b=true c=true", ": a=true b=false", "[broke b]"},
		{": a=true b=false c=true", `"terse=True": c=false`, "[broke c healed b]"},
	} {
		add(2*i, "m", c.before)
		add(2*i+1, "m", c.after)
		all := lt.Must(fleet.Diff(t.Context(), f.log, f.Store, fmt.Sprint(2*i), fmt.Sprint(2*i+1), ""))
		if got := fmt.Sprint(api.List(all, func(d api.StateDifference) string { return d.Change + " " + d.State })); got != c.want {
			t.Errorf("%v: %s", c, got)
		}
	}
}
